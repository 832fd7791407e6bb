"""Chairs, sofas, beds and other things to sit on."""

from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Material, Rng, Shape, spread


def _arms(shape: Shape, rng: Rng, seat: float) -> None:
    x, z, depth = shape.width / 2, seat + rng(0.17, 0.25), shape.depth * rng(0.5, 0.85)
    shape.pair(x, 0.02, z, rng(0.04, 0.08), depth, 0.04)
    for y in rng.pick((0.04,), (0.04 - depth / 2,), (0.04 - depth / 2, depth / 2)):
        shape.pair(x, y, seat - 0.04, 0.03, 0.045, z - seat + 0.04)


def side_chair(rng: Rng) -> Shape:
    """A dining, school or stacking chair."""
    width, depth, seat = rng(0.4, 0.56), rng(0.4, 0.53), rng(0.42, 0.5)
    if rng.chance(0.04):
        seat = rng(0.6, 0.75)
    back, lean, pad = rng.skewed(0.32, 0.58), rng(0.03, 0.3), rng.skewed(0.025, 0.1)
    shape = Shape("chair", width, depth + 0.08, seat + back, seat)
    x, y, leg = width / 2 - 0.025, depth / 2 - 0.025, rng(0.02, 0.05)
    shape.box(0, 0, seat - pad, width, depth, pad, oval=rng.skewed(0, 0.9), puff=rng(0, 0.3))
    if rng.chance(0.8):
        shape.legs(x, y, seat - pad, leg, rng.skewed(0, 0.06))
        if rng.chance(0.3):
            shape.pair(x, 0, rng(0.1, 0.25), leg, depth, leg)
    else:
        shape.pair(x, 0, 0, leg, depth, leg).pair(x, -y, 0, leg, leg, seat - pad)
    gap = rng.pick(0, 0, rng(0.08, 0.18), back * rng(0.4, 0.7))
    style = {"lean": lean, "bend": rng.skewed(0, 0.09), "puff": rng(0, 0.5)}
    rest = (width * rng(0.85, 1.02), rng.skewed(0.025, 0.08), back - gap)
    shape.box(0, y + gap * lean, seat + gap, *rest, taper=rng(0.8, 1.1), **style)
    if gap:
        shape.pair(x, y - 0.02, seat, leg, leg, gap + 0.1, lean=lean)
        for slat in spread(width * 0.8, rng.pick(0, 0, 1, 3, 4)):
            shape.box(slat, y, seat, 0.04, 0.02, gap, lean=lean)
    if rng.chance(0.3):
        _arms(shape, rng, seat)
    return shape.made_of(rng.pick(Material.FABRIC, Material.CASEWORK, Material.PLASTIC))


def office_chair(rng: Rng) -> Shape:
    width, depth, seat = rng(0.45, 0.56), rng(0.44, 0.54), rng(0.43, 0.56)
    back, gap, lean = rng.skewed(0.36, 0.72), rng.pick(0, rng(0.03, 0.16)), rng(0.02, 0.3)
    shape = Shape("chair", width + 0.1, depth + 0.12, seat + back, seat)
    shape.star(rng(0.27, 0.35), seat - 0.08, 5, rng(0, 2))
    shape.box(0, 0, seat - 0.1, width, depth, 0.1, oval=rng(0.2, 0.8), puff=rng(0.1, 0.5))
    rest = (0, depth / 2 + gap * lean, seat + gap, width * rng(0.8, 1.05), rng(0.04, 0.1))
    style = {"lean": lean, "bend": rng(0.01, 0.08), "puff": rng(0.1, 0.8)}
    shape.box(*rest, back - gap, taper=rng(0.8, 1.2), frail=rng.skewed(0, 0.35), **style)
    shape.box(0, depth / 2 + 0.03, seat - 0.1, 0.08, 0.04, gap + 0.25, lean=lean)
    if rng.chance(0.7):
        _arms(shape, rng, seat)
    return shape


def _upholstered(rng: Rng, label: str, width: float, depth: float) -> Shape:
    seat, height, puff = rng(0.38, 0.5), rng.skewed(0.66, 1.05), rng.skewed(0.03, 0.55)
    foot, back, lean = rng.skewed(0.02, 0.25), rng(0.1, 0.26), rng(0, 0.3)
    arm = rng.pick(0, 1, 1, 1, 1, 1) * min(rng(0.06, 0.27), width / 5)
    style = {"puff": puff, "soft": rng.skewed(0, 0.04)}
    shape = Shape(label, width, depth, height, seat)
    shape.legs(width / 2 - 0.06, depth / 2 - 0.06, foot, 0.05)
    shape.box(0, 0, foot, width - 0.02, depth - 0.03, seat - foot - 0.1, puff=puff / 4)
    y = depth / 2 - back / 2
    shape.box(0, y - 0.03, foot, width, back, height - foot - 0.04, lean=lean / 3, puff=puff / 2)
    inner = width - 2 * arm
    count = rng.pick(1, max(1, round(inner / 0.65)), max(1, round(inner / 0.65)))
    cushions = rng.chance(0.6)
    for x in spread(inner, count):
        shape.box(x, -back / 2, seat - 0.16, inner / count, depth - back, 0.17, **style)
        if cushions:
            size = (inner / count, 0.18, height - seat + 0.04)
            shape.box(x, y - back / 2 - 0.1, seat - 0.02, *size, lean=lean + 0.1, **style)
    if arm:
        top, x = min(height, seat + rng(0.1, 0.3)), (width - arm) / 2
        if rng.chance(0.15):
            shape.pair(x, 0, top - 0.04, 0.07, depth, 0.04)
            shape.pair(x, 0.03 - depth / 2, 0, 0.05, 0.05, top)
        else:
            shape.pair(x, 0, foot, arm, depth, top - foot, taper=rng(0.85, 1), **style)
    return shape


def armchair(rng: Rng) -> Shape:
    width, depth = rng(0.62, 0.98), rng(0.62, 0.92)
    if rng.chance(0.8):
        return _upholstered(rng, "chair", width, depth)
    height, foot = rng(0.68, 0.9), rng.skewed(0.03, 0.3)
    shape = Shape("chair", width, depth, height, 0.45)
    shape.legs(width * 0.3, depth * 0.3, foot, 0.04, 0.03)
    shape.box(0, 0, foot, width * 0.9, depth * 0.9, 0.45 - foot, oval=0.8, puff=0.2)
    shape.box(0, depth / 2 - 0.06, foot, width, 0.16, height - foot, bend=depth * 0.45, puff=0.1)
    return shape.pair(width / 2 - 0.06, -0.1, foot, 0.11, depth * 0.6, 0.62 - foot, puff=0.3)


def chair(rng: Rng) -> Shape:
    return rng.pick(side_chair, side_chair, office_chair, office_chair, armchair)(rng)


def sofa(rng: Rng) -> Shape:
    width, depth = rng(1.15, 2.5), rng(0.72, 1.02)
    shape = _upholstered(rng, "sofa", width, depth)
    if width > 1.9 and rng.chance(0.35):
        length, side = rng(0.5, 1.4), rng.pick(-1, 1)
        y = -(depth + length) / 2 + 0.05
        shape.box(side * (width - 0.85) / 2, y, 0.04, 0.85, length, 0.42, puff=0.15, soft=0.02)
        if length > 0.8:
            size = (0.26, length + depth, shape.height - 0.04)
            shape.box(side * (width / 2 - 0.13), -length / 2, 0.04, *size, puff=0.2, soft=0.02)
        shape.parts = [part._replace(y=part.y + length / 2) for part in shape.parts]
        shape.depth += length
    return shape


def bed(rng: Rng) -> Shape:
    width = rng.pick(0.95, 1.0, 1.4, 1.55, 1.6, 1.9) + rng.around(0.07)
    length, top, foot = rng(1.98, 2.28), rng.skewed(0.45, 0.85), rng.skewed(0.01, 0.3)
    shape = Shape("bed", width, length, top, top)
    shape.legs(width / 2 - 0.04, length / 2 - 0.04, foot + 0.1, 0.06)
    shape.box(0, 0, foot, width - 0.05, length - 0.05, max(top - foot - 0.2, 0.05))
    shape.made_of(Material.CASEWORK)
    drape = rng(0.22, top - 0.02)
    shape.slab(
        top - drape, drape, puff=rng(0.05, 0.25), soft=rng(0.02, 0.09), material=Material.LINEN
    )
    for _ in range(rng.count(1)):
        size = (width * rng(0.5, 0.95), rng(0.4, 1.2), rng(0.1, 0.26))
        place = (0, rng(-0.45, 0.2), top - 0.07)
        shape.box(
            *place,
            *size,
            yaw=rng.around(0.3),
            puff=0.8,
            soft=0.11,
            material=rng.pick(Material.LINEN, Material.FABRIC),
        )
    for end, chance, rise in ((1, 0.82, rng(0.2, 0.95)), (-1, 0.25, rng(-0.05, 0.3))):
        if rng.chance(chance):
            y, low = end * length / 2, rng.pick(foot, top - 0.15)
            shape.box(0, y, low, width + rng(0, 0.15), rng(0.04, 0.1), top + rise - low)
            shape.pair(width / 2, y, 0, 0.06, 0.06, top + rise)
            shape.height = max(shape.height, top + rise)
    if width < 1.1 and rng.chance(0.12):
        shape.legs(width / 2, length / 2, 1.7, 0.07)
        shape.slab(1.3, 0.25, puff=0.1, soft=0.05, material=Material.LINEN).pair(
            width / 2, 0, 1.62, 0.03, length, 0.08
        )
        shape.height = 1.7
    return shape.made_of(Material.CASEWORK)


def stool(rng: Rng) -> Shape:
    width, height, pad = rng(0.3, 0.44), rng(0.42, 0.8), rng.skewed(0.03, 0.1)
    shape, base, leg = Shape("stool", width, width, height), rng.random(), rng(0.025, 0.045)
    if base < 0.65:
        shape.legs(width * 0.33, width * 0.33, height - pad, leg, rng(0.01, 0.08))
        if height > 0.55:
            shape.box(0, 0, 0.25, width * 0.8, width * 0.8, 0.03, hole=0.8)
    elif base < 0.82:
        shape.star(0.26, height - pad, 5, rng(0, 2))
    else:
        shape.box(0, 0, 0, 0.06, 0.06, height - pad, oval=1).slab(0, 0.03, oval=1)
    return shape.slab(height - pad, pad, oval=rng.pick(0.2, 1, 1), puff=rng.skewed(0, 0.5))


def ottoman(rng: Rng) -> Shape:
    width, height = rng.skewed(0.38, 0.9), rng(0.33, 0.46)
    shape = Shape("ottoman", width, width * rng(0.65, 1), height, height)
    return shape.slab(0.03, height - 0.03, oval=rng.pick(0, 0, 1), puff=rng(0.15, 0.45))


def bench(rng: Rng) -> Shape:
    width, depth, height = rng(0.9, 2.0), rng(0.33, 0.55), rng(0.4, 0.5)
    shape, pad = Shape("otherfurniture", width, depth, height, height), rng(0.04, 0.14)
    shape.box(0, 0, height - pad, depth, width, pad, yaw=QUARTER, puff=rng(0, 0.2))
    return shape.pair(width / 2 - 0.1, 0, 0, 0.05, depth * 0.85, height - pad)
