"""Tables and desks."""

from sparse_cmr3d.data.rooms.catalog.furniture import fronts
from sparse_cmr3d.data.rooms.catalog.parts import (
    Material,
    Rng,
    Shape,
)


def table(rng: Rng, width: float, depth: float, height: float, oval: float = 0.0) -> Shape:
    shape, thickness = Shape("table", width, depth, height, height), rng.skewed(0.025, 0.11)
    under = height - thickness
    shape.slab(under, thickness, oval=oval, frail=rng.pick(0, 0, 0, 0, rng(0.1, 0.55)))
    inset = rng.skewed(0.03, min(0.15, depth / 4))
    x, y = (width / 2 - inset) * (1 - 0.3 * oval), (depth / 2 - inset) * (1 - 0.3 * oval)
    base = rng.random() + 0.3 * oval
    if rng.chance(0.3 if height < 0.66 else 0.15 * (width < 0.9)):  # a plain block or a drum
        low = rng.skewed(0, 0.12)
        shape.slab(low, under - low, oval=oval, taper=rng.pick(1, rng(0.7, 1)))
    elif height > 0.66 and rng.chance(0.05):  # under a cloth
        drop = rng(0.15, under - 0.05)
        shape.legs(x, y, under, 0.05)
        shape.slab(height - drop, drop + 0.005, oval=oval, soft=0.04, material=Material.LINEN)
    elif base < 0.6:
        shape.legs(x, y, under, rng.skewed(0.03, 0.11), rng.pick(0, 0, 0.04))
        if rng.chance(0.5):
            shape.box(0, 0, under - 0.08, 2 * x, 2 * y, 0.08)
        if rng.chance(0.4 if height < 0.66 else 0.3 * (depth < 0.6)):
            shape.box(0, 0, rng(0.08, 0.2), 2 * x, 2 * y, 0.03)
    elif base < 0.7:
        shape.pair(x * rng(0.7, 1), 0, 0, rng(0.03, 0.1), 2 * y * rng(0.6, 1), under)
    elif base < 0.76:
        shape.box(0, 0, 0, 2 * x, 2 * y, under, oval=oval)
    elif width > 1.4 * depth:
        shape.pair(x * 0.8, 0, 0, 0.07, 0.08, under).pair(x * 0.8, 0, 0, 0.06, 2 * y, 0.05)
    elif rng.chance(0.5):
        shape.star(depth * 0.38, under, 4, rng(0, 2))
    else:
        column = rng.skewed(0.07, 0.3)
        shape.box(0, 0, 0, column, column, under, oval=1)
        shape.box(0, 0, 0, depth * 0.55, depth * 0.55, 0.03, oval=1)
    return shape


def end_table(rng: Rng) -> Shape:
    width = rng(0.42, 0.95)
    return table(rng, width, width * rng(0.8, 1), rng(0.4, 0.75), rng.pick(0, 0, 1))


def side_table(rng: Rng) -> Shape:
    return table(rng, rng.skewed(0.8, 2.6), rng(0.35, 0.8), rng(0.68, 0.95))


def coffee_table(rng: Rng) -> Shape:
    return table(rng, rng(0.75, 1.35), rng(0.48, 0.8), rng(0.35, 0.52), rng.pick(0, 0, 0, 1))


def desk(rng: Rng, width: float) -> Shape:
    depth, height = rng(0.58, 0.92), rng(0.71, 0.8)
    shape, under = Shape("desk", width, depth, height, height), height - 0.035
    shape.slab(under, 0.035)
    drawers = rng.pick((), (), (-1,), (1,), (-1, 1) if width > 1.35 else (1,))
    leg = rng(0.035, 0.06)
    ends = rng.pick("panel", "panel", "legs", "legs", "tee")
    for side in (-1, 1):
        x = side * (width / 2 - 0.03)
        if side in drawers:
            x, low = side * (width / 2 - 0.21), rng.pick(0.02, 0.02, 0.3)
            shape.box(x, 0, low, 0.4, depth - 0.03, under - low)
            fronts(shape, rng, x, low, (0.4, under - low), 3)
        elif ends == "panel":
            shape.box(x, 0, 0, 0.03, depth - 0.03, under)
        elif ends == "tee":
            shape.box(x * 0.85, 0.1, 0, 0.06, 0.08, under).box(x * 0.85, 0, 0, 0.06, depth, 0.04)
        else:
            shape.box(x, depth / 2 - leg, 0, leg, leg, under)
            shape.box(x, leg - depth / 2, 0, leg, leg, under)
    if rng.chance(0.45):
        low = rng(0.05, 0.45)
        shape.box(0, depth / 2 - 0.06, low, width - 0.06, 0.02, under - low)
    if rng.chance(0.17):
        rise, y = rng(0.3, 0.85), depth / 2 - 0.14
        shape.pair(width / 2 - 0.01, y, height, 0.02, 0.28, rise)
        shape.box(0, y, height + rise * 0.65, width, 0.28, rise * rng.pick(0.04, 0.35))
        shape.box(0, depth / 2, height, width, 0.02, rise)
        shape.height += rise
    elif width > 1.5 and rng.chance(0.3):
        length, x = rng(0.6, 1.1), rng.pick(-1, 1) * (width / 2 - 0.28)
        shape.box(x, -(depth + length) / 2, under, 0.56, length, 0.035)
        shape.box(x, 0.03 - depth / 2 - length, 0, 0.54, rng.pick(0.03, 0.3), under)
    return shape
