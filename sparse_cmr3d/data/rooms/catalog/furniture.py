"""Tables, desks, and things that store other things."""

from sparse_cmr3d.data.rooms.catalog.parts import ALL_FACES, BACK, TOP, Dice, Shape, spread


def table(dice: Dice, width: float, depth: float, height: float, oval: float = 0.0) -> Shape:
    shape, thickness = Shape("table", width, depth, height, height), dice.skewed(0.025, 0.09)
    under = height - thickness
    shape.slab(under, thickness, oval=oval, frail=dice.pick(0, 0, 0, 0, dice(0.1, 0.55)))
    inset = dice.skewed(0.03, min(0.15, depth / 4))
    x, y = (width / 2 - inset) * (1 - 0.3 * oval), (depth / 2 - inset) * (1 - 0.3 * oval)
    base = dice.random() + 0.3 * oval
    if height < 0.66 and dice.chance(0.18):  # a plain block or a drum
        shape.slab(dice.skewed(0, 0.12), under - 0.05, oval=oval)
    elif base < 0.6:
        shape.legs(x, y, under, dice.skewed(0.03, 0.11), dice.pick(0, 0, 0.04))
        if dice.chance(0.5):
            shape.box(0, 0, under - 0.08, 2 * x, 2 * y, 0.08)
        if height < 0.66 and dice.chance(0.4):
            shape.box(0, 0, dice(0.08, 0.2), 2 * x, 2 * y, 0.03)
    elif base < 0.7:
        shape.pair(x * dice(0.7, 1), 0, 0, dice(0.03, 0.1), 2 * y * dice(0.6, 1), under)
    elif base < 0.76:
        shape.box(0, 0, 0, 2 * x, 2 * y, under, oval=oval)
    elif width > 1.4 * depth:
        shape.pair(x * 0.8, 0, 0, 0.07, 0.08, under).pair(x * 0.8, 0, 0, 0.06, 2 * y, 0.05)
    elif dice.chance(0.5):
        shape.star(depth * 0.38, under, 4, dice(0, 2))
    else:
        column = dice.skewed(0.07, 0.3)
        shape.box(0, 0, 0, column, column, under, oval=1)
        shape.box(0, 0, 0, depth * 0.55, depth * 0.55, 0.03, oval=1)
    return shape


def end_table(dice: Dice) -> Shape:
    width = dice(0.4, 0.85)
    return table(dice, width, width * dice(0.8, 1), dice(0.4, 0.7), dice.pick(0, 0, 1))


def side_table(dice: Dice) -> Shape:
    return table(dice, dice(0.8, 1.9), dice(0.42, 0.8), dice(0.7, 0.92))


def coffee_table(dice: Dice) -> Shape:
    return table(dice, dice(0.75, 1.35), dice(0.48, 0.8), dice(0.35, 0.52), dice.pick(0, 0, 0, 1))


def _fronts(
    shape: Shape, dice: Dice, x: float, z: float, size: tuple[float, float], rows: int
) -> None:
    """Doors or drawers with their handles, barely standing out of a carcass."""
    (width, height), y = size, -shape.depth / 2
    columns, relief = max(1, round(width / dice(0.4, 0.7))), dice(0.02, 0.04)
    for column in spread(width, columns):
        for row in spread(height, rows):
            grip = (dice(0.08, 0.2), relief, 0.025) if rows > 1 else (0.025, relief, 0.12)
            aside = 0 if rows > 1 else dice.pick(-0.38, 0.38) * width / columns
            shape.box(x + column + aside, y - relief / 2, z + height / 2 + row, *grip)


def desk(dice: Dice, width: float) -> Shape:
    depth, height = dice(0.58, 0.92), dice(0.71, 0.8)
    shape, under = Shape("desk", width, depth, height, height), height - 0.035
    shape.slab(under, 0.035)
    drawers = dice.pick((), (), (-1,), (1,), (-1, 1) if width > 1.35 else (1,))
    leg = dice(0.035, 0.06)
    ends = dice.pick("panel", "panel", "legs", "legs", "tee")
    for side in (-1, 1):
        x = side * (width / 2 - 0.03)
        if side in drawers:
            x, low = side * (width / 2 - 0.21), dice.pick(0.02, 0.02, 0.3)
            shape.box(x, 0, low, 0.4, depth - 0.03, under - low)
            _fronts(shape, dice, x, low, (0.4, under - low), 3)
        elif ends == "panel":
            shape.box(x, 0, 0, 0.03, depth - 0.03, under)
        elif ends == "tee":
            shape.box(x * 0.85, 0.1, 0, 0.06, 0.08, under).box(x * 0.85, 0, 0, 0.06, depth, 0.04)
        else:
            shape.box(x, depth / 2 - leg, 0, leg, leg, under)
            shape.box(x, leg - depth / 2, 0, leg, leg, under)
    if dice.chance(0.45):
        low = dice(0.05, 0.45)
        shape.box(0, depth / 2 - 0.06, low, width - 0.06, 0.02, under - low)
    if dice.chance(0.17):
        rise, y = dice(0.3, 0.85), depth / 2 - 0.14
        shape.pair(width / 2 - 0.01, y, height, 0.02, 0.28, rise)
        shape.box(0, y, height + rise * 0.65, width, 0.28, rise * dice.pick(0.04, 0.35))
        shape.box(0, depth / 2, height, width, 0.02, rise)
        shape.height += rise
    elif width > 1.5 and dice.chance(0.3):
        length, x = dice(0.6, 1.1), dice.pick(-1, 1) * (width / 2 - 0.28)
        shape.box(x, -(depth + length) / 2, under, 0.56, length, 0.035)
        shape.box(x, 0.03 - depth / 2 - length, 0, 0.54, dice.pick(0.03, 0.3), under)
    return shape


def carcass(
    dice: Dice, label: str | None, width: float, depth: float, height: float, rows: int = 1
) -> Shape:
    """A closed cupboard, or with several rows a chest of drawers."""
    shape, plinth = Shape(label, width, depth, height, height), dice.pick(0, 0, 0.08, 0.1)
    shape.box(0, 0, plinth, width, depth, height - plinth, faces=ALL_FACES - BACK)
    if plinth:
        shape.box(0, 0.03, 0, width - 0.02, depth - 0.07, plinth, faces=ALL_FACES - BACK)
    _fronts(shape, dice, 0, plinth, (width, height - plinth), rows)
    return shape


def base_units(dice: Dice, width: float, depth: float, height: float) -> Shape:
    """Cabinets with no top of their own: a worktop covers them."""
    shape = carcass(dice, "cabinet", width, depth, height, dice.pick(1, 1, 3))
    shape.parts[0] = shape.parts[0]._replace(faces=ALL_FACES - BACK - TOP)
    return shape


def _chest(dice: Dice, label: str | None, width: float, depth: float, height: float) -> Shape:
    """Household drawers: they have a top that overhangs, and often feet."""
    shape, foot = Shape(label, width, depth, height, height), dice.skewed(0.02, 0.2)
    shape.legs(width / 2 - 0.04, depth / 2 - 0.04, foot, 0.05)
    shape.box(0, 0, foot, width - 0.04, depth - 0.03, height - foot - 0.03)
    _fronts(shape, dice, 0, foot, (width, height - foot), max(2, round(height / 0.24)))
    return shape.slab(height - 0.03, 0.03)


def night_stand(dice: Dice) -> Shape:
    return _chest(dice, None, dice(0.38, 0.62), dice(0.35, 0.48), dice(0.48, 0.72))


def dresser(dice: Dice) -> Shape:
    return _chest(dice, None, dice(0.7, 1.5), dice(0.42, 0.55), dice(0.72, 1.25))


def cabinet(dice: Dice) -> Shape:
    height = dice.pick(dice(0.55, 1.2), dice(0.7, 1.0), dice(1.2, 2.1), dice(1.7, 2.3))
    return carcass(dice, "cabinet", dice.skewed(0.45, 2.0), dice(0.3, 0.62), height)


def wall_cabinet(dice: Dice) -> Shape:
    return carcass(dice, "cabinet", dice.skewed(0.5, 2.4), dice(0.25, 0.42), dice(0.4, 0.8))


def file_cabinet(dice: Dice) -> Shape:
    rows = dice.pick(2, 2, 2, 3, 4)
    width, depth = dice.pick((dice(0.36, 0.48), dice(0.5, 0.7)), (dice(0.75, 1.05), 0.48))
    return carcass(dice, "cabinet", width, depth, rows * dice(0.3, 0.36), rows)


def pedestal(dice: Dice) -> Shape:
    """The drawers that stand under a desk."""
    return carcass(dice, "cabinet", dice(0.36, 0.46), dice(0.45, 0.6), dice(0.52, 0.68), 3)


def wardrobe(dice: Dice) -> Shape:
    label = dice.pick("otherfurniture", "cabinet")
    return carcass(dice, label, dice(0.75, 1.4), dice(0.52, 0.65), dice(1.75, 2.15))


def tv_stand(dice: Dice) -> Shape:
    label = dice.pick("otherfurniture", "otherfurniture", "cabinet")
    size = (dice(0.9, 1.8), dice(0.38, 0.52), dice(0.4, 0.7))
    return (
        _shelving(dice, label, *size, books=0.2) if dice.chance(0.4) else _chest(dice, label, *size)
    )


def _shelving(
    dice: Dice, label: str | None, width: float, depth: float, height: float, books: float
) -> Shape:
    """Open shelves, with this share of them holding books and some of the rest other things."""
    shape = Shape(label, width, depth, height, height)
    bays, levels = max(1, round(width / dice(0.6, 1.0))), max(1, round(height / dice(0.3, 0.42)))
    bay, pitch = width / bays, (height - 0.08) / levels
    if books > 0.3 or dice.chance(0.5):
        for i in range(bays + 1):
            shape.box(i * bay - width / 2, 0, 0, 0.03, depth, height)
        if dice.chance(0.75):
            shape.box(0, depth / 2 - 0.01, 0, width, 0.02, height)
    else:
        shape.legs(width / 2, depth / 2, height, 0.035)
    for level in range(levels):
        z = 0.08 + level * pitch
        shape.slab(z - 0.03, 0.03)
        for x in spread(width, bays):
            if dice.chance(books):
                filled = (bay - 0.04) * min(dice(0.4, 1.5), 1)
                x += dice.pick(-0.5, 0.5) * (bay - 0.04 - filled)
                for run in spread(filled, 3):
                    size = (filled / 3, depth * dice(0.55, 0.9), pitch * dice(0.5, 0.85))
                    shape.box(x + run, 0.01, z, *size, soft=0.03)
            elif dice.chance(0.6):
                size = (bay * dice(0.2, 0.6), depth * dice(0.5, 0.9), pitch * dice(0.25, 0.8))
                shape.box(x + dice.around(bay / 5), 0, z, *size, puff=dice.skewed(0, 1), soft=0.03)
    return shape.slab(height - 0.03, 0.03)


def bookshelf(dice: Dice, width: float | None = None) -> Shape:
    height = dice.pick(dice(0.8, 1.5), dice(1.7, 2.0), dice(1.7, 2.35))
    width = width or dice.skewed(0.65, 1.9)
    return _shelving(dice, "bookshelf", width, dice(0.27, 0.48), height, dice(0.5, 1))


def shelf(dice: Dice) -> Shape:
    return _shelving(dice, None, dice(0.5, 1.4), dice(0.3, 0.55), dice(0.6, 1.9), books=0.05)


def wall_shelf(dice: Dice) -> Shape:
    shape = Shape(None, dice(0.5, 1.6), dice(0.18, 0.35), 0.3, 0.03)
    return shape.slab(0, 0.03)


def refrigerator(dice: Dice, small: float = 0.08) -> Shape:
    if dice.chance(small):
        width, depth, height = dice(0.44, 0.58), dice(0.45, 0.58), dice(0.55, 0.92)
    else:
        width, depth, height = dice(0.6, 0.92), dice(0.65, 0.82), dice(1.45, 1.85)
    shape, y = Shape("refrigerator", width, depth, height, height), 0.035 - depth / 2
    shape.box(0, 0.04, 0.02, width, depth - 0.08, height - 0.02)
    split, x = height * dice.pick(0.35, 0.67, 0.7), dice.pick(-0.42, 0.42, 0.05) * width
    style = {"bend": -dice.skewed(0, 0.03), "frail": dice.skewed(0, 0.3)}
    shape.box(0, y, 0.07, width, 0.07, split - 0.08, **style)
    shape.box(0, y, split + 0.01, width, 0.07, height - split - 0.01, **style)
    if height > 1:
        shape.box(x, y - 0.06, split - 0.4, 0.035, 0.05, 0.75)
    return shape


def spare_refrigerator(dice: Dice) -> Shape:
    """Outside a kitchen, most are small."""
    return refrigerator(dice, small=0.7)


def trash_can(dice: Dice) -> Shape:
    height = dice.pick(dice(0.26, 0.42), dice(0.3, 0.55), dice(0.5, 0.95))
    width, oval = height * dice(0.35, 0.65) + 0.13, dice.pick(1, dice(0.1, 0.5))
    shape = Shape("otherfurniture", width, width * (1 if oval == 1 else dice(0.6, 1)), height)
    taper = dice(0.72, 1)
    if dice.chance(0.3):
        shape.slab(0, height - 0.04, oval=oval, taper=taper)
        return shape.slab(height - 0.08, dice(0.08, 0.16), oval=oval, puff=dice(0, 0.7))
    size = (width, shape.depth, height)
    return shape.basin((0, 0, 0), size, 0.018, height * dice(0.3, 0.9), oval, taper)


def radiator(dice: Dice) -> Shape:
    width, depth, height = dice.skewed(0.6, 3.6), dice(0.1, 0.36), dice(0.3, 0.9)
    shape, low = Shape("otherfurniture", width, depth, height), dice(0.02, 0.14)
    ribs = dice.pick(0, dice(0.008, 0.02))
    return shape.slab(low, height - low, folds=ribs, faces=ALL_FACES - BACK)


def washer(dice: Dice) -> Shape:
    width, depth, height = dice(0.6, 0.72), dice(0.6, 0.75), dice(0.85, 1.0)
    shape = Shape("otherfurniture", width, depth, height, height).slab(0, height, puff=0.04)
    if dice.chance(0.5):
        return shape.box(0, depth / 2 - 0.08, height, width, 0.14, 0.15, taper=1.05)
    return shape.box(0, -depth / 2, height * 0.28, 0.45, 0.12, 0.45, puff=1, frail=0.3)


def piano(dice: Dice) -> Shape:
    width, height = dice(1.35, 1.55), dice(0.95, 1.3)
    shape = Shape("otherfurniture", width, 0.62, height).box(0, 0.13, 0, width, 0.36, height)
    shape.box(0, -0.17, 0.62, width, 0.28, 0.12)
    return shape.pair(width / 2 - 0.04, -0.26, 0, 0.06, 0.06, 0.62)


def water_cooler(dice: Dice) -> Shape:
    height = dice(0.9, 1.1)
    shape = Shape("otherfurniture", 0.33, 0.33, height + 0.4).slab(0, height, oval=0.3)
    return shape.box(0, 0, height, 0.27, 0.27, 0.4, oval=1, puff=0.4, frail=0.4)
