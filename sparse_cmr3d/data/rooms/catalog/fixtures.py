"""What is built into a room or hangs on its walls."""

from sparse_cmr3d.data.rooms.catalog.parts import (
    ALL_FACES,
    BACK,
    CUT,
    FRONT,
    HOLLOW,
    Dice,
    Shape,
    spread,
)


def door_frame(dice: Dice, width: float, height: float, thickness: float) -> Shape:
    """The lining of an opening in a wall that starts at y = 0 and is ``thickness`` thick."""
    shape, trim, proud = Shape("door", width, thickness, height), dice(0.04, 0.1), dice(0.002, 0.03)
    depth = thickness + 2 * proud
    shape.pair((width + trim) / 2 - 0.01, thickness / 2, 0, trim, depth, height)
    return shape.box(0, thickness / 2, height, width + 2 * trim, depth, trim)


def door_leaf(dice: Dice, width: float, height: float) -> Shape:
    shape = Shape("door", width, 0.045, height)
    if dice.chance(0.17):
        pane, low = width * dice(0.2, 0.7), dice.pick(0.25, 1.0, 1.1)
        shape.pair((width + pane) / 4, 0, 0, (width - pane) / 2, 0.045, height)
        shape.box(0, 0, 0, pane, 0.045, low).box(0, 0, height - 0.2, pane, 0.045, 0.2)
    else:
        shape.slab(0.01, height - 0.01)
    if dice.chance(0.12):
        return shape.box(0, -0.05, 0.95, width * 0.85, 0.06, 0.07)
    x = dice.pick(-1, 1) * (width / 2 - 0.09)
    return shape.box(x, 0, dice(0.9, 1.05), dice(0.06, 0.13), 0.17, 0.055, puff=0.5)


def window(dice: Dice, width: float, height: float) -> Shape:
    """A recess behind y = 0, with a frame round glass that scans badly, or a blind before it."""
    recess, bar = dice.skewed(0.06, 0.5), dice(0.04, 0.09)
    shape = Shape("window", width, recess, height, base=(recess / 2, 0))
    shape.box(0, recess / 2, 0, width, recess, height, kind=HOLLOW, faces=ALL_FACES - FRONT - BACK)
    if dice.chance(0.6):
        shape.box(0, -0.02, -0.035, width + 0.1, dice(0.06, 0.2), 0.035)
    if dice.chance(0.4):
        shape.pair((width + bar) / 2, -0.01, 0, bar, 0.025, height)
        shape.box(0, -0.01, height, width + 2 * bar, 0.025, bar)
    lost = dice.skewed(0, 0.7)
    panes = max(1, round(width / dice(0.5, 1.3)))
    for i in range(panes + 1):
        shape.box(
            (i / panes - 0.5) * (width - bar), recess, 0, bar, dice(0.05, 0.12), height, frail=lost
        )
    for z in (0, height - bar, *dice.pick((), (height * dice(0.3, 0.7),))):
        shape.box(0, recess, z, width, 0.06, bar, frail=lost)
    glass = dice.pick(1.2, dice(0.55, 0.85), dice(0.2, 0.7))
    shape.box(
        0, recess + 0.03, 0, width, 0.01, height, faces=FRONT, frail=glass, soft=dice(0, 0.15)
    )
    if dice.chance(0.45):
        drop, y = height * min(dice(0.2, 1.8), 1), recess * dice(0, 0.7) - 0.03
        style = {"faces": FRONT, "soft": dice(0.01, 0.09), "frail": dice.skewed(0, 0.5)}
        shape.box(0, y, height - drop, width, 0.02, drop, lean=dice.around(0.04), **style)
    return shape


def curtain(dice: Dice, label: str, width: float, height: float) -> Shape:
    folds = dice(0.012, 0.06) if width > 0.8 else dice(0.03, 0.1)
    shape = Shape(label, width, 2 * folds + 0.1, height)
    style = {"taper": dice(0.85, 1.1), "bend": dice.around(0.12), "soft": dice(0.03, 0.13)}
    style["lean"] = dice.skewed(-0.01, 0.07)
    return shape.box(0, 0, 0, width, 0.02, height, folds=folds, faces=FRONT | BACK, **style)


def _panel(label: str | None, width: float, depth: float, height: float, frail: float = 0) -> Shape:
    shape = Shape(label, width, depth, height).hide_wall()
    return shape.slab(0, height, faces=ALL_FACES - BACK, frail=frail)


def picture(dice: Dice) -> Shape:
    width = dice.skewed(0.24, 1.25)
    height = min(max(width * dice(0.6, 1.45), 0.22), 1.1)
    shape = _panel("picture", width, dice(0.01, 0.06), height, dice.skewed(0, 0.25))
    if dice.chance(0.5):
        y, bar = -shape.depth / 2, dice(0.03, 0.06)
        shape.pair((width - bar) / 2, y, 0, bar, 0.02, height)
        shape.box(0, y, 0, width, 0.02, bar).box(0, y, height - bar, width, 0.02, bar)
    return shape


def board(dice: Dice) -> Shape:
    shape = _panel(None, dice(1.1, 3.2), dice(0.015, 0.04), dice(0.9, 1.25), dice.skewed(0, 0.25))
    return shape.box(0, -0.04, 0, shape.width, 0.07, 0.025)


def mirror(dice: Dice) -> Shape:
    return _panel(None, dice(0.45, 1.4), dice.skewed(0.02, 0.13), dice(0.6, 1.05), dice(0.5, 1.0))


def television(dice: Dice) -> Shape:
    width = dice(0.7, 1.45)
    return _panel(None, width, dice(0.08, 0.16), width * 0.58, dice(0.1, 0.55))


def towel(dice: Dice) -> Shape:
    """Or a coat on a hook."""
    shape = Shape(None, dice(0.25, 0.6), dice(0.06, 0.22), dice(0.35, 0.9))
    return shape.slab(0, shape.height, puff=dice(0.1, 0.7), soft=0.05, taper=dice(0.9, 1.3))


def wall_box(dice: Dice) -> Shape:
    """A dispenser, a switch box, a lamp or a clock."""
    shape = Shape(None, dice(0.1, 0.4), dice(0.05, 0.22), dice(0.1, 0.45))
    return shape.slab(0, shape.height, puff=dice.skewed(0, 1))


def toilet(dice: Dice) -> Shape:
    width, depth, seat = dice(0.36, 0.44), dice(0.65, 0.77), dice(0.39, 0.46)
    shape, bowl = Shape("toilet", width + 0.08, depth, 0.8), dice(0.46, 0.54)
    y, taper = (bowl - depth) / 2, dice(0.5, 0.75)
    if dice.chance(0.45):
        shape.box(0, y, seat - 0.24, width, bowl, 0.26, oval=0.9, taper=taper)
    else:
        shape.basin((0, y, seat - 0.24), (width, bowl, 0.24), 0.06, dice(0.1, 0.2), 0.9, taper)
        if dice.chance(0.5):
            shape.box(0, y + bowl / 2 - 0.02, seat, width, 0.04, 0.42, lean=0.12, puff=0.7)
    shape.box(0, depth / 2 - 0.15, seat - 0.2, width * 0.7, 0.3, 0.19, puff=0.2)
    if dice.chance(0.7):
        tank = (dice(0.42, 0.53), dice(0.18, 0.23), dice(0.3, 0.42))
        shape.box(0, depth / 2 - 0.11, seat - 0.02, *tank, oval=0.25, puff=0.1, taper=0.88)
    else:
        shape.box(0, depth / 2 - 0.09, seat, 0.06, 0.08, dice(0.1, 0.4))
        if dice.chance(0.6):
            return shape
    return shape.box(0, 0, 0, width * 0.6, depth * 0.68, seat - 0.18, oval=0.7, taper=1.1)


def _tap(shape: Shape, dice: Dice, z: float) -> Shape:
    y, rise = shape.depth / 2 - 0.04, dice.skewed(0.05, 0.26 if shape.width > 0.6 else 0.14)
    shape.box(0, y, z, 0.05, 0.05, rise).box(0, y - 0.07, z + rise - 0.03, 0.04, 0.15, 0.035)
    return shape.pair(0.1, y, z, 0.05, 0.05, 0.05)


def inset_sink(dice: Dice, kitchen: bool) -> Shape:
    """A basin that hangs below z = 0, through the worktop that it cuts."""
    width = dice(0.5, 0.85) if kitchen else dice(0.4, 0.58)
    depth, drop = dice(0.4, 0.5) if kitchen else dice(0.34, 0.46), dice(0.11, 0.2)
    shape, oval = Shape("sink", width, depth, drop), 0.2 if kitchen else dice.pick(0.3, 1, 1)
    shrink = 1 - 0.2 * oval
    shape.box(0, 0, -0.3, width * shrink - 0.03, depth * shrink - 0.03, 0.62, kind=CUT)
    bowls = 2 if width > 0.7 and dice.chance(0.7) else 1
    for x in spread(width, bowls):
        size = (width / bowls, depth, drop + 0.01)
        shape.basin((x, 0, -drop), size, dice(0.025, 0.05), drop, oval, 0.85 - 0.35 * oval)
    return _tap(shape, dice, 0)


def wall_sink(dice: Dice) -> Shape:
    width, depth, top, body = dice(0.42, 0.65), dice(0.38, 0.54), dice(0.78, 0.88), dice(0.14, 0.24)
    shape, style = Shape("sink", width, depth, top + 0.1), (dice(0.15, 0.9), dice(0.55, 0.95))
    shape.basin((0, -0.02, top - body), (width, depth - 0.04, body), 0.05, body - 0.03, *style)
    shape.box(0, depth / 2 - 0.05, top - 0.08, width, 0.1, dice(0.08, 0.17))
    low, girth = dice.pick((0, 0.18), (0.36, 0.08), (0.42, 0.08), (0.5, 0.08))
    shape.box(0, 0.08, low, girth, girth, top - body - low, oval=1)
    return _tap(shape, dice, top)


def bathtub(dice: Dice, width: float) -> Shape:
    depth, height = dice(0.7, 0.84), dice.skewed(0.36, 0.62)
    shape, oval = Shape("bathtub", width, depth, height), dice.skewed(0.02, 0.3)
    shape.box(0, 0, -0.05, width - 0.05, depth - 0.05, 0.1, kind=CUT)
    return shape.basin((0, 0, 0), (width, depth, height), dice(0.05, 0.09), height - 0.05, oval, 1)


def worktop(dice: Dice, width: float, depth: float) -> Shape:
    """A counter, with its upper face at z = 0."""
    thickness = dice(0.035, 0.16)
    shape = Shape("counter", width, depth, thickness, 0.0, base=(0, -thickness))
    shape.slab(-thickness, thickness)
    if dice.chance(0.8):
        shape.box(0, depth / 2 - 0.015, 0, width, 0.03, dice(0.07, 0.2))
    return shape


def stove(dice: Dice) -> Shape:
    shape = Shape(None, dice(0.6, 0.77), 0.66, 0.92).slab(0, 0.91, frail=dice(0, 0.35))
    shape.box(0, 0.29, 0.91, shape.width, 0.08, dice(0.03, 0.25))
    shape.box(0, -0.36, 0.72, shape.width * 0.85, 0.04, 0.035)
    for y in (-0.17, 0.1):
        shape.pair(0.17, y, 0.91, 0.2, 0.2, 0.025, oval=1)
    return shape
