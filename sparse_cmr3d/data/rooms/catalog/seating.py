"""Chairs, sofas, beds and other things to sit on."""

from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Dice, Shape, spread


def _arms(shape: Shape, dice: Dice, seat: float) -> None:
    x, z, depth = shape.width / 2, seat + dice(0.17, 0.25), shape.depth * dice(0.5, 0.85)
    shape.pair(x, 0.02, z, dice(0.04, 0.08), depth, 0.04)
    for y in dice.pick((0.04,), (0.04 - depth / 2,), (0.04 - depth / 2, depth / 2)):
        shape.pair(x, y, seat - 0.04, 0.03, 0.045, z - seat + 0.04)


def side_chair(dice: Dice) -> Shape:
    """A dining, school or stacking chair."""
    width, depth, seat = dice(0.4, 0.56), dice(0.4, 0.53), dice(0.42, 0.5)
    if dice.chance(0.04):
        seat = dice(0.6, 0.75)
    back, lean, pad = dice.skewed(0.32, 0.58), dice(0.03, 0.3), dice.skewed(0.025, 0.1)
    shape = Shape("chair", width, depth + 0.08, seat + back, seat)
    x, y, leg = width / 2 - 0.025, depth / 2 - 0.025, dice(0.02, 0.05)
    shape.box(0, 0, seat - pad, width, depth, pad, oval=dice.skewed(0, 0.9), puff=dice(0, 0.3))
    if dice.chance(0.8):
        shape.legs(x, y, seat - pad, leg, dice.skewed(0, 0.06))
        if dice.chance(0.3):
            shape.pair(x, 0, dice(0.1, 0.25), leg, depth, leg)
    else:
        shape.pair(x, 0, 0, leg, depth, leg).pair(x, -y, 0, leg, leg, seat - pad)
    gap = dice.pick(0, 0, dice(0.08, 0.18), back * dice(0.4, 0.7))
    style = {"lean": lean, "bend": dice.skewed(0, 0.09), "puff": dice(0, 0.5)}
    rest = (width * dice(0.85, 1.02), dice.skewed(0.025, 0.08), back - gap)
    shape.box(0, y + gap * lean, seat + gap, *rest, taper=dice(0.8, 1.1), **style)
    if gap:
        shape.pair(x, y - 0.02, seat, leg, leg, gap + 0.1, lean=lean)
        for slat in spread(width * 0.8, dice.pick(0, 0, 1, 3, 4)):
            shape.box(slat, y, seat, 0.04, 0.02, gap, lean=lean)
    if dice.chance(0.3):
        _arms(shape, dice, seat)
    return shape


def office_chair(dice: Dice) -> Shape:
    width, depth, seat = dice(0.45, 0.56), dice(0.44, 0.54), dice(0.43, 0.56)
    back, gap, lean = dice.skewed(0.36, 0.72), dice.pick(0, dice(0.03, 0.16)), dice(0.02, 0.3)
    shape = Shape("chair", width + 0.1, depth + 0.12, seat + back, seat)
    shape.star(dice(0.27, 0.35), seat - 0.08, 5, dice(0, 2))
    shape.box(0, 0, seat - 0.1, width, depth, 0.1, oval=dice(0.2, 0.8), puff=dice(0.1, 0.5))
    rest = (0, depth / 2 + gap * lean, seat + gap, width * dice(0.8, 1.05), dice(0.04, 0.1))
    style = {"lean": lean, "bend": dice(0.01, 0.08), "puff": dice(0.1, 0.8)}
    shape.box(*rest, back - gap, taper=dice(0.8, 1.2), frail=dice.skewed(0, 0.35), **style)
    shape.box(0, depth / 2 + 0.03, seat - 0.1, 0.08, 0.04, gap + 0.25, lean=lean)
    if dice.chance(0.7):
        _arms(shape, dice, seat)
    return shape


def _upholstered(dice: Dice, label: str, width: float, depth: float) -> Shape:
    seat, height, puff = dice(0.38, 0.5), dice.skewed(0.66, 1.05), dice.skewed(0.03, 0.55)
    foot, back, lean = dice.skewed(0.02, 0.25), dice(0.1, 0.26), dice(0, 0.3)
    arm = dice.pick(0, 1, 1, 1, 1, 1) * min(dice(0.06, 0.27), width / 5)
    style = {"puff": puff, "soft": dice.skewed(0, 0.04)}
    shape = Shape(label, width, depth, height, seat)
    shape.legs(width / 2 - 0.06, depth / 2 - 0.06, foot, 0.05)
    shape.box(0, 0, foot, width - 0.02, depth - 0.03, seat - foot - 0.1, puff=puff / 4)
    y = depth / 2 - back / 2
    shape.box(0, y - 0.03, foot, width, back, height - foot - 0.04, lean=lean / 3, puff=puff / 2)
    inner = width - 2 * arm
    count = dice.pick(1, max(1, round(inner / 0.65)), max(1, round(inner / 0.65)))
    cushions = dice.chance(0.6)
    for x in spread(inner, count):
        shape.box(x, -back / 2, seat - 0.16, inner / count, depth - back, 0.17, **style)
        if cushions:
            size = (inner / count, 0.18, height - seat + 0.04)
            shape.box(x, y - back / 2 - 0.1, seat - 0.02, *size, lean=lean + 0.1, **style)
    if arm:
        top, x = min(height, seat + dice(0.1, 0.3)), (width - arm) / 2
        if dice.chance(0.15):
            shape.pair(x, 0, top - 0.04, 0.07, depth, 0.04)
            shape.pair(x, 0.03 - depth / 2, 0, 0.05, 0.05, top)
        else:
            shape.pair(x, 0, foot, arm, depth, top - foot, taper=dice(0.85, 1), **style)
    return shape


def armchair(dice: Dice) -> Shape:
    width, depth = dice(0.62, 0.98), dice(0.62, 0.92)
    if dice.chance(0.8):
        return _upholstered(dice, "chair", width, depth)
    height, foot = dice(0.68, 0.9), dice.skewed(0.03, 0.3)
    shape = Shape("chair", width, depth, height, 0.45)
    shape.legs(width * 0.3, depth * 0.3, foot, 0.04, 0.03)
    shape.box(0, 0, foot, width * 0.9, depth * 0.9, 0.45 - foot, oval=0.8, puff=0.2)
    shape.box(0, depth / 2 - 0.06, foot, width, 0.16, height - foot, bend=depth * 0.45, puff=0.1)
    return shape.pair(width / 2 - 0.06, -0.1, foot, 0.11, depth * 0.6, 0.62 - foot, puff=0.3)


def chair(dice: Dice) -> Shape:
    return dice.pick(side_chair, side_chair, office_chair, office_chair, armchair)(dice)


def sofa(dice: Dice) -> Shape:
    width, depth = dice(1.25, 2.5), dice(0.72, 1.02)
    shape = _upholstered(dice, "sofa", width, depth)
    if width > 1.9 and dice.chance(0.35):
        length, side = dice(0.5, 1.4), dice.pick(-1, 1)
        y = -(depth + length) / 2 + 0.05
        shape.box(side * (width - 0.85) / 2, y, 0.04, 0.85, length, 0.42, puff=0.15, soft=0.02)
        if length > 0.8:
            size = (0.26, length + depth, shape.height - 0.04)
            shape.box(side * (width / 2 - 0.13), -length / 2, 0.04, *size, puff=0.2, soft=0.02)
        shape.parts = [part._replace(y=part.y + length / 2) for part in shape.parts]
        shape.depth += length
    return shape


def bed(dice: Dice) -> Shape:
    width = dice.pick(0.95, 1.0, 1.4, 1.55, 1.6, 1.9) + dice.around(0.07)
    length, top, foot = dice(1.98, 2.28), dice.skewed(0.45, 0.85), dice.skewed(0.01, 0.3)
    shape = Shape("bed", width, length, top, top)
    shape.legs(width / 2 - 0.04, length / 2 - 0.04, foot + 0.1, 0.06)
    shape.box(0, 0, foot, width - 0.05, length - 0.05, max(top - foot - 0.2, 0.05))
    drape = dice(0.22, top - 0.02)
    shape.slab(top - drape, drape, puff=dice(0.05, 0.25), soft=dice(0.02, 0.09))
    for _ in range(dice.count(1)):
        size = (width * dice(0.5, 0.95), dice(0.4, 1.2), dice(0.1, 0.26))
        place = (0, dice(-0.45, 0.2), top - 0.07)
        shape.box(*place, *size, yaw=dice.around(0.3), puff=0.8, soft=0.11)
    for end, chance, rise in ((1, 0.82, dice(0.2, 0.95)), (-1, 0.25, dice(-0.05, 0.3))):
        if dice.chance(chance):
            y, low = end * length / 2, dice.pick(foot, top - 0.15)
            shape.box(0, y, low, width + dice(0, 0.15), dice(0.04, 0.1), top + rise - low)
            shape.pair(width / 2, y, 0, 0.06, 0.06, top + rise)
            shape.height = max(shape.height, top + rise)
    if width < 1.1 and dice.chance(0.12):
        shape.legs(width / 2, length / 2, 1.7, 0.07)
        shape.slab(1.3, 0.25, puff=0.1, soft=0.05).pair(width / 2, 0, 1.62, 0.03, length, 0.08)
        shape.height = 1.7
    return shape


def stool(dice: Dice) -> Shape:
    width, height = dice(0.3, 0.42), dice(0.42, 0.78)
    shape = Shape(None, width, width, height)
    shape.legs(width * 0.3, width * 0.3, height - 0.04, dice(0.025, 0.045), dice(0.02, 0.08))
    return shape.slab(height - 0.05, 0.05, oval=dice.pick(0.2, 1, 1))


def ottoman(dice: Dice) -> Shape:
    width, height = dice(0.4, 0.85), dice(0.35, 0.48)
    shape = Shape("otherfurniture", width, width * dice(0.65, 1), height, height)
    return shape.slab(0.03, height - 0.03, oval=dice.pick(0, 0, 1), puff=dice(0.05, 0.35))


def bench(dice: Dice) -> Shape:
    width, depth, height = dice(0.9, 2.0), dice(0.33, 0.55), dice(0.4, 0.5)
    shape, pad = Shape("otherfurniture", width, depth, height, height), dice(0.04, 0.14)
    shape.box(0, 0, height - pad, depth, width, pad, yaw=QUARTER, puff=dice(0, 0.2))
    return shape.pair(width / 2 - 0.1, 0, 0, 0.05, depth * 0.85, height - pad)
