"""Things that belong to no class, and that a detector must learn to pass over."""

from sparse_cmr3d.data.rooms.catalog.parts import Dice, Shape, spread


def small_thing(dice: Dice) -> Shape:
    """A bottle, a pile of papers, a box, a kettle."""
    if dice.chance(0.35):
        width = dice(0.06, 0.18)
        shape = Shape(None, width, width, dice(0.08, 0.32))
        return shape.slab(0, shape.height, oval=1, taper=dice(0.7, 1.5))
    shape = Shape(None, dice(0.12, 0.42), dice(0.1, 0.3), dice.skewed(0.03, 0.32))
    return shape.slab(0, shape.height, puff=dice.skewed(0, 1), soft=dice.skewed(0, 0.07))


def appliance(dice: Dice) -> Shape:
    """A microwave, a printer, a coffee maker."""
    shape = Shape(None, dice(0.22, 0.55), dice(0.28, 0.42), dice(0.22, 0.38))
    return shape.slab(0, shape.height, puff=dice(0, 0.15), frail=dice.skewed(0, 0.35))


def screen(dice: Dice, width: float) -> Shape:
    low = dice(0.06, 0.17)
    shape = Shape(None, width, 0.2, low + width * 0.6)
    shape.box(0, 0.02, 0, width * 0.45, 0.18, 0.02).box(0, 0.05, 0, 0.07, 0.04, low + 0.1)
    style = {"lean": dice(0, 0.15), "frail": dice.skewed(0.05, 0.5)}
    return shape.box(0, 0, low, width, dice(0.035, 0.07), width * 0.6, **style)


def lamp(dice: Dice, height: float) -> Shape:
    width, stem = dice(0.22, 0.42), dice(0.025, 0.04 if height > 1 else 0.14)
    shape = Shape(None, width, width, height).box(0, 0, 0, width * 0.6, width * 0.6, 0.03, oval=1)
    shape.box(0, 0, 0, stem, stem, height - 0.2, oval=1)
    return shape.box(0, 0, height - 0.24, width * 0.75, width * 0.75, 0.24, oval=1, taper=1.35)


def pillow(dice: Dice, width: float) -> Shape:
    height = dice(0.34, 0.48)
    style = {"lean": dice(0.25, 1.35), "puff": dice(0.5, 0.9), "soft": 0.04}
    return Shape(None, width, 0.3, height).box(0, -0.12, 0.05, width, 0.17, height, **style)


def heap(dice: Dice) -> Shape:
    """A bag, shoes, a pile of clothes."""
    shape = Shape(None, dice(0.25, 0.6), dice(0.2, 0.42), dice(0.1, 0.52))
    shape.slab(-0.03, shape.height, puff=dice(0.5, 1), soft=dice(0.05, 0.13), taper=1.2)
    size = (dice(0.15, 0.35), dice(0.12, 0.3), shape.height * dice(0.4, 1))
    return shape.box(dice.around(0.15), dice.around(0.12), 0, *size, puff=0.9, soft=0.08)


def boxes(dice: Dice) -> Shape:
    """Cartons, a suitcase, a computer."""
    shape = Shape(None, dice(0.2, 0.65), dice(0.25, 0.5), 0)
    for level in range(dice.pick(1, 1, 1, 2, 3)):
        height, shrink = dice(0.15, 0.45), 1 - 0.12 * level
        size = (shape.width * shrink, shape.depth * shrink, height)
        shape.box(0, 0, shape.height, *size, yaw=dice.around(0.25), puff=dice.skewed(0, 0.25))
        shape.height += height
    return shape


def plant(dice: Dice) -> Shape:
    width, pot = dice(0.3, 0.7), dice(0.18, 0.4)
    shape = Shape(None, width, width, pot + dice(0.3, 1.2))
    shape.box(0, 0, 0, pot, pot, pot, oval=1, taper=0.7)
    for _ in range(4):
        place = (dice.around(width / 4), dice.around(width / 4), dice(pot, shape.height - 0.2))
        shape.box(*place, width * 0.6, width * 0.6, 0.35, puff=1, soft=0.25, frail=0.42)
    return shape


def copier(dice: Dice) -> Shape:
    width, depth, height = dice(0.55, 1.1), dice(0.55, 0.72), dice(0.95, 1.25)
    shape = Shape(None, width, depth, height).slab(0.03, height - 0.38)
    shape.box(0.08, 0.08, height - 0.35, width * 0.6, depth * 0.7, 0.17)
    shape.box(0, 0, height - 0.2, width * 0.85, depth, 0.2, puff=0.15, soft=0.03)
    return shape.box(0, -depth / 2, height - 0.2, width * 0.5, 0.16, 0.05)


def person(dice: Dice) -> Shape:
    """Or a loaded coat rack."""
    height = dice(1.5, 1.85)
    shape, style = Shape(None, 0.5, 0.35, height), {"puff": 0.7, "soft": 0.08, "frail": 0.3}
    shape.pair(0.1, 0, 0, 0.17, 0.19, 0.9, **style).box(
        0, 0, height - 0.25, 0.19, 0.21, 0.25, puff=1
    )
    return shape.box(0, 0, 0.75, 0.5, 0.3, height - 0.98, **style)


def clothes_rail(dice: Dice, width: float, depth: float) -> Shape:
    rail = dice(1.5, 1.75)
    shape = Shape(None, width, depth, rail + 0.1).box(0, 0.1, rail + 0.06, width, depth - 0.2, 0.03)
    for x in spread(width, int(width / 0.2)):
        if dice.chance(0.7):
            drop = dice(0.6, 1.1)
            shape.box(x, 0, rail - drop, 0.2, 0.48, drop, puff=0.5, soft=0.1)
    return shape


def phantom(dice: Dice) -> Shape:
    """Shreds of surface where there is none, as glass and mirrors leave."""
    shape = Shape(None, dice(0.3, 1.2), dice(0.1, 0.6), dice(0.3, 1.2))
    return shape.slab(0, shape.height, puff=1, soft=0.3, frail=dice(0.5, 0.7))


def contraption(dice: Dice) -> Shape:
    """Boxes and bars put together at random, for all that nobody thought of."""
    shape = Shape(None, dice(0.3, 1.1), dice(0.25, 0.6), dice.skewed(0.4, 1.7))
    x, y = shape.width / 2, shape.depth / 2
    for _ in range(dice.randint(2, 5)):
        top = (dice.around(x), dice.around(y), dice(0.3, 1) * shape.height)
        shape.rod((dice.around(x), dice.around(y), 0), top, dice(0.03, 0.09))
        size = (dice.skewed(0.05, 2 * x), dice.skewed(0.05, 2 * y), dice(0.3, 1) * top[2])
        style = {"lean": dice.around(0.3), "puff": dice.random(), "yaw": dice.around(0.5)}
        shape.box(top[0] / 2, top[1] / 2, top[2] - size[2], *size, **style)
    return shape


def stairs(dice: Dice) -> Shape:
    steps, depth = dice.randint(4, 10), dice(0.9, 1.3)
    shape = Shape(None, steps * 0.28, depth, steps * 0.18 + 0.9)
    for step, x in enumerate(spread(shape.width, steps)):
        shape.box(x, 0, 0, 0.28, depth, 0.18 * (step + 1))
        shape.box(x, -depth / 2, 0.18 * step, 0.035, 0.035, 1.0)
    return shape.rod((-shape.width / 2, -depth / 2, 0.9), (x, -depth / 2, shape.height), 0.06)


def floor_thing(dice: Dice) -> Shape:
    if dice.chance(0.07):
        return lamp(dice, dice(1.3, 1.8))
    return dice.choices((heap, boxes, contraption, plant, person), (10, 7, 3, 2, 0.4))[0](dice)
