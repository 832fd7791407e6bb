"""Screens, lamps, pillows, plants, bins and appliances."""

import math

from sparse_cmr3d.data.rooms.catalog.parts import (
    ALL_FACES,
    BACK,
    QUARTER,
    Material,
    Rng,
    Shape,
    spread,
)


def screen(rng: Rng, width: float) -> Shape:
    """A monitor or a television, on its own foot."""
    low = rng(0.06, 0.2) if width < 0.7 else rng(0.03, 0.12)
    height = width * rng.pick(0.58, 0.6, 0.64, 0.8 if width < 0.55 else 0.58)
    shape = Shape("television", width, 0.2, low + height)
    if width < 0.9 and rng.chance(0.05):  # a picture tube
        shape.depth, shape.height = 0.4, 0.8 * width
        shape.box(0, -0.1, 0, width, 0.2, shape.height, puff=0.08)
        return shape.box(0, 0.1, 0, 0.7 * width, 0.2, 0.8 * shape.height, puff=0.2)
    if width > 0.7 and rng.chance(0.4):
        shape.pair(width * 0.38, 0, 0, 0.03, 0.22, low)
    else:
        shape.box(0, 0.02, 0, width * 0.45, 0.18, 0.02, oval=rng.pick(0, 1))
        shape.box(0, 0.05, 0, 0.07, 0.04, low + 0.1)
    style = {"lean": rng.skewed(0, 0.2), "frail": rng.skewed(0.05, 0.6)}
    style["material"] = rng.pick(*[Material.OWN] * 9, Material.ART)
    return shape.box(0, 0, low, width, rng(0.035, 0.08), height, **style)


def _shaded_lamp(rng: Rng, height: float) -> Shape:
    width, shade = rng(0.22, 0.46), min(rng(0.16, 0.34), height / 2)
    shape, base = Shape("lamp", width, width, height), rng.pick(Material.METAL, Material.ANY)
    oval, taper = rng.pick(1, 1, 1, 0.1), rng.pick(1, rng(1, 1.8), rng(1, 1.4))
    shape.box(0, 0, 0, width * 0.6, width * 0.6, 0.03, oval=oval, material=base)
    stem = rng(0.025, 0.045) if height > 1 else rng.skewed(0.03, 0.22)
    style = {"oval": 1, "puff": rng.random() * (stem > 0.1), "material": base}
    shape.box(0, 0, 0, stem, stem, height - shade, **style)
    if height > 1.5 and rng.chance(0.35):  # an uplighter
        return shape.box(0, 0, height - shade, 0.32, 0.32, 0.13, oval=1, taper=0.3)
    style = {"oval": oval, "taper": taper, "hole": rng.pick(0, 0.9), "frail": rng.skewed(0, 0.35)}
    return shape.box(0, 0, height - shade, width / taper, width / taper, shade, **style)


def _jointed_lamp(rng: Rng, height: float) -> Shape:
    reach, head, material = rng(0.15, 0.4), rng(0.12, 0.22), Material.PLASTIC
    shape = Shape("lamp", 0.2, reach + head, height)
    foot, elbow = (0, reach / 2, 0), (0, reach / 2 + rng(-0.03, 0.1), height * rng(0.55, 0.9))
    shape.box(*foot, 0.18, 0.18, 0.035, oval=1)
    shape.rod(foot, elbow, 0.035).rod(elbow, (0, -reach / 2, height), 0.035)
    style = {"oval": 1, "taper": 2, "lean": -rng(0, 0.6)}
    shape.box(0, -reach / 2, height - head * 0.8, head / 2, head / 2, head * 0.8, **style)
    return shape.made_of(material)


def table_lamp(rng: Rng) -> Shape:
    return _shaded_lamp(rng, rng(0.35, 0.8))


def desk_lamp(rng: Rng) -> Shape:
    return rng.pick(_jointed_lamp, _jointed_lamp, _shaded_lamp)(rng, rng(0.35, 0.62))


def floor_lamp(rng: Rng) -> Shape:
    return rng.pick(_jointed_lamp, *[_shaded_lamp] * 4)(rng, rng(1.3, 1.85))


def wall_lamp(rng: Rng) -> Shape:
    width, height = rng(0.2, 0.4), rng(0.18, 0.32)
    shape = Shape("lamp", width, width + rng(0.02, 0.12), height)
    style = {"oval": rng.pick(1, 1, 0.1), "taper": rng(0.6, 1.3), "hole": rng.pick(0, 0.9)}
    shape.box(0, (width - shape.depth) / 2, 0, width, width, height, **style)
    return shape.box(0, shape.depth / 4, 0, 0.04, shape.depth / 2, 0.04, material=Material.METAL)


def pendant_lamp(rng: Rng) -> Shape:
    width, shade, cord = rng(0.25, 0.55), rng(0.15, 0.32), rng(0.1, 0.5)
    shape = Shape("lamp", width, width, shade + cord).box(0, 0, shade, 0.025, 0.025, cord)
    if rng.chance(0.3):
        return shape.slab(0, shade, puff=1)
    taper = rng(1, 3)
    return shape.box(0, 0, 0, width / taper, width / taper, shade, oval=1, taper=taper)


def pillow(rng: Rng, width: float, lean: float | None = None) -> Shape:
    height, thickness = rng(0.34, 0.5), rng(0.13, 0.22)
    style = {"lean": lean or rng(0.25, 1.5), "puff": rng(0.45, 0.9), "soft": rng(0.02, 0.06)}
    return Shape("pillow", width, 0.3, height).box(
        0, -0.12, 0.05, width, thickness, height, **style
    )


def plant(rng: Rng, height: float | None = None) -> Shape:
    height = height or rng.skewed(0.6, 1.9)
    width, pot = min(height * rng(0.45, 1.1), rng(0.5, 0.95)), min(height * rng(0.2, 0.45), 0.5)
    shape, girth = Shape("plant", width, width, height), min(pot * rng(0.8, 1.3), 0.42)
    style = {"oval": rng.pick(1, 1, 0.1), "taper": rng(0.6, 1), "material": Material.ANY}
    shape.box(0, 0, 0, girth, girth, pot, **style)
    rise = height - pot
    if rng.chance(0.4):  # long leaves from one root
        for _ in range(rng.randint(6, 12)):
            lean = rng(0.05, math.atan2(width, rise))
            style = {"yaw": rng.around(math.pi), "lean": lean, "puff": 0.6, "soft": 0.06}
            shape.box(0, 0, pot - 0.03, rng(0.06, 0.16), 0.05, rise * rng(0.6, 1.05), **style)
        return shape
    shape.box(0, 0, pot, 0.04, 0.04, rise * 0.6, material=Material.CASEWORK)
    bare, clump = rng.skewed(0, 0.45) * rise, min(width * 0.55, rise * 0.6)
    for _ in range(rng.randint(4, 7)):
        place = (rng.around(width / 4), rng.around(width / 4), rng(pot + bare, height - clump))
        shape.box(*place, clump, clump, clump, puff=1, soft=0.6 * clump, frail=rng(0.2, 0.45))
    return shape


def pot_plant(rng: Rng) -> Shape:
    return plant(rng, rng(0.28, 0.7))


def trash_can(rng: Rng) -> Shape:
    height = rng.pick(rng(0.26, 0.42), rng(0.3, 0.55), rng(0.5, 0.95))
    width, oval = min(height * rng(0.35, 0.65) + 0.13, 0.6), rng.pick(1, rng(0.1, 0.5))
    shape = Shape("bin", width, width * (1 if oval == 1 else rng(0.6, 1)), height)
    taper = rng(0.72, 1)
    if rng.chance(0.3):
        shape.slab(0, height - 0.04, oval=oval, taper=taper)
        return shape.slab(height - 0.08, rng(0.08, 0.16), oval=oval, puff=rng(0, 0.7))
    if rng.chance(0.4):  # a liner folded over the rim
        liner = rng.pick(Material.WHITE, Material.BLACK)
        size = (width + 0.02, shape.depth + 0.02, 0.1)
        shape.box(0, 0, height - 0.09, *size, oval=oval, hole=0.85, soft=0.04, material=liner)
    size = (width, shape.depth, height)
    return shape.basin((0, 0, 0), size, 0.018, height * rng(0.3, 0.9), oval, taper)


def radiator(rng: Rng) -> Shape:
    width, depth, height = rng.skewed(0.6, 3.6), rng.skewed(0.08, 0.36), rng(0.3, 0.9)
    shape, low = Shape("radiator", width, depth, height), rng(0.02, 0.18)
    if width < 1.3 and rng.chance(0.25):  # cast iron
        for x in spread(width, int(width / 0.09)):
            shape.box(x, 0, low, 0.06, depth, height - low, oval=0.6)
        return shape
    ribs = rng.pick(0, rng(0.008, 0.02))
    return shape.slab(low, height - low, folds=ribs, faces=ALL_FACES - BACK)


def washer(rng: Rng, loads_from_top: float = 0.35) -> Shape:
    width, depth, height = rng(0.58, 0.72), rng(0.55, 0.75), rng(0.83, 1.05)
    shape = Shape("washing machine", width, depth, height, height).slab(0, height, puff=0.04)
    if rng.chance(loads_from_top):
        shape.box(0, -0.05, height, width * 0.75, depth * 0.65, 0.015)
        return shape.box(0, depth / 2 - 0.08, height, width, 0.14, 0.15, taper=1.05)
    porthole = rng(0.38, 0.5)
    style = {"lean": QUARTER, "oval": 1, "puff": 0.4, "frail": rng(0, 0.45)}
    place = (0, -depth / 2 - rng(0.05, 0.09), height * 0.5)
    shape.box(*place, porthole, porthole, 0.1, material=Material.BLACK, **style)
    return shape.box(0, -depth / 2, height - 0.13, width, 0.03, 0.12, material=Material.APPLIANCE)


def stove(rng: Rng) -> Shape:
    width, height, black = rng.pick(0.5, 0.6, 0.76, 0.76, 0.9), rng(0.87, 0.93), Material.BLACK
    shape = Shape("stove", width, 0.66, height).slab(0, height, frail=rng(0, 0.35))
    shape.box(0, 0.29, height, width, 0.08, rng.pick(0.03, rng(0.12, 0.28)))
    shape.box(0, -0.37, height - 0.2, width * 0.85, 0.04, 0.035)
    shape.box(0, -0.33, 0.3, width * 0.75, 0.02, 0.33, frail=rng(0, 0.5), material=black)
    if rng.chance(0.35):
        return shape.box(0, -0.03, height, width - 0.03, 0.56, 0.012, material=black)
    for y in (-0.17, 0.1):
        shape.pair(width * 0.23, y, height, 0.2, 0.2, rng(0.02, 0.05), oval=1, material=black)
    return shape
