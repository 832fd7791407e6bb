"""What is built into a room or hangs on its walls."""

from sparse_cmr3d.data.rooms.catalog.parts import (
    ALL_FACES,
    BACK,
    CUT,
    FRONT,
    HOLLOW,
    QUARTER,
    Material,
    Rng,
    Shape,
    spread,
)


def door_frame(rng: Rng, width: float, height: float, thickness: float) -> Shape:
    """The lining of an opening in a wall that starts at y = 0 and is ``thickness`` thick."""
    shape, trim, proud = (
        Shape("door", width, thickness, height),
        rng.skewed(0.04, 0.15),
        rng(0.002, 0.035),
    )
    depth = thickness + 2 * proud
    shape.pair((width + trim) / 2 - 0.01, thickness / 2, 0, trim, depth, height)
    shape.box(0, thickness / 2, height, width + 2 * trim, depth, trim)
    return shape.made_of(rng.pick(Material.DOOR, Material.TRIM))


def flush_door(rng: Rng, width: float, height: float) -> Shape:
    """A shut one whose relief the scan has lost: little but its colour shows it."""
    shape = _panel("door", width, rng.skewed(0.003, 0.025), height, rng.skewed(0, 0.3))
    if rng.chance(0.5):
        shape.box(rng.pick(-1, 1) * (width / 2 - 0.09), -0.03, 1, 0.1, 0.05, 0.05, puff=0.5)
    return shape


def door_leaf(rng: Rng, width: float, height: float) -> Shape:
    shape = Shape("door", width, 0.045, height)
    if rng.chance(0.17):
        pane, low = width * rng(0.2, 0.7), rng.pick(0.25, 1.0, 1.1)
        shape.pair((width + pane) / 4, 0, 0, (width - pane) / 2, 0.045, height)
        shape.box(0, 0, 0, pane, 0.045, low).box(0, 0, height - 0.2, pane, 0.045, 0.2)
    elif rng.chance(0.3):  # stiles and rails round sunken panels
        shape.box(0, 0, 0.01, width, 0.02, height - 0.01)
        shape.pair(width / 2 - 0.06, 0, 0.01, 0.12, 0.05, height - 0.01)
        for z in (0.01, height * rng(0.35, 0.5), height - 0.16):
            shape.box(0, 0, z, width - 0.24, 0.05, 0.16)
    else:
        shape.slab(0.01, height - 0.01)
    if rng.chance(0.2):  # a sign or a kick plate
        size, z = rng.pick(((0.22, 0.06, 0.28), rng(1.2, 1.5)), ((width - 0.05, 0.055, 0.25), 0.02))
        shape.box(
            0, 0, min(z, height - 0.3), *size, material=rng.pick(Material.WHITE, Material.METAL)
        )
    if rng.chance(0.12):
        return shape.box(0, -0.05, 0.95, width * 0.85, 0.06, 0.07, material=Material.METAL)
    x = rng.pick(-1, 1) * (width / 2 - 0.09)
    return shape.box(
        x, 0, rng(0.9, 1.05), rng(0.06, 0.13), 0.17, 0.055, puff=0.5, material=Material.METAL
    )


def window(rng: Rng, width: float, height: float) -> Shape:
    """A recess behind y = 0, with a frame round glass that scans badly, or a blind before it."""
    recess, bar = rng.skewed(0.04, 0.5), rng.skewed(0.04, 0.16)
    shape = Shape("window", width, recess, height, base=(recess / 2, 0))
    shape.box(0, recess / 2, 0, width, recess, height, kind=HOLLOW, faces=ALL_FACES - FRONT - BACK)
    if rng.chance(0.6):
        shape.box(0, -0.02, -0.035, width + 0.1, rng(0.06, 0.2), 0.035)
    if rng.chance(0.4):
        shape.pair((width + bar) / 2, -0.01, 0, bar, 0.025, height)
        shape.box(0, -0.01, height, width + 2 * bar, 0.025, bar)
    lost = rng.skewed(0, 0.9)
    panes = max(1, round(width / rng(0.45, 1.6)))
    if rng.chance(0.3):  # heavy mullions
        for i in range(1, panes):
            shape.box((i / panes - 0.5) * width, 0.6 * recess, 0, 2 * bar, 0.8 * recess, height)
    for i in range(panes + 1):
        shape.box(
            (i / panes - 0.5) * (width - bar), recess, 0, bar, rng(0.05, 0.12), height, frail=lost
        )
    for z in (0, height - bar, *rng.pick((), (height * rng(0.3, 0.7),))):
        shape.box(0, recess, z, width, 0.06, bar, frail=lost)
    glass = rng.pick(1.2, rng(0.55, 0.85), rng(0.2, 0.7), rng(0, 0.4))
    shape.box(
        0,
        recess + 0.03,
        0,
        width,
        0.01,
        height,
        faces=FRONT,
        frail=glass,
        soft=rng(0, 0.15),
        material=Material.GLASS,
    )
    if rng.chance(0.4):
        drop, y = height * min(rng(0.2, 1.6), 1), rng.pick(-0.07, recess - 0.02, recess * 0.7)
        style = {"faces": FRONT, "soft": rng(0.01, 0.09), "frail": rng.skewed(0, 0.5)}
        style["folds"] = rng.pick(0, 0, rng(0.005, 0.015))
        shape.box(
            0,
            y,
            height - drop,
            width,
            0.02,
            drop,
            lean=rng.around(0.04),
            material=Material.BLIND,
            **style,
        )
    return shape


def curtain(rng: Rng, label: str, width: float, height: float) -> Shape:
    folds = rng.skewed(0.006, 0.065) if width > 0.8 else rng(0.03, 0.1)
    shape = Shape(label, width, 2 * folds + 0.1, height)
    style = {"taper": rng(0.85, 1.1), "bend": rng.around(0.16), "soft": rng(0.03, 0.13)}
    style["lean"] = rng.skewed(-0.01, 0.09)
    if rng.chance(0.35):  # drawn taut, or smoothed by the scan
        folds, shape.depth = rng(0.002, 0.012), rng(0.04, 0.12)
        style = {name: 0.3 * style[name] for name in ("bend", "soft", "lean")}
    shape.box(0, 0, 0, width, 0.02, height, folds=folds, faces=FRONT | BACK, **style)
    return shape.made_of(rng.pick(Material.FABRIC, Material.LINEN, Material.BLIND, Material.WALL))


def _panel(label: str | None, width: float, depth: float, height: float, frail: float = 0) -> Shape:
    shape = Shape(label, width, depth, height).hide_wall()
    return shape.slab(0, height, faces=ALL_FACES - BACK, frail=frail)


def _frame(shape: Shape, bar: float, material: Material, depth: float = 0.02) -> Shape:
    width, height, y = shape.width, shape.height, -shape.depth / 2
    shape.pair((width - bar) / 2, y, 0, bar, depth, height, material=material)
    for z in (0, height - bar):
        shape.box(0, y, z, width, depth, bar, material=material)
    return shape


def picture(rng: Rng, size: tuple[float, float] | None = None) -> Shape:
    """A framed print, a canvas, or a poster that lies flat on the wall."""
    width = rng.skewed(0.36, 1.4)
    width, height = size or (width, min(max(width * rng(0.6, 1.5), 0.22), 1.15))
    if rng.chance(0.15):
        return _panel("picture", width, 0.004, height)
    shape = _panel("picture", width, rng.skewed(0.008, 0.055), height, rng.skewed(0, 0.25))
    if rng.chance(0.75):
        frame = rng.pick(Material.BLACK, Material.BLACK, Material.CASEWORK, Material.WHITE)
        bar = rng(0.025, 0.07)
        _frame(shape, bar, frame, rng(0.003, 0.02))
        art = shape.parts[1]._replace(z=bar, width=width - 2 * bar, height=height - 2 * bar)
        if frame != Material.WHITE and rng.chance(0.5):  # a print on white paper
            art = art._replace(material=Material.PRINT)
        shape.parts[1] = art
    return shape


def notice(rng: Rng) -> Shape:
    """A sheet of paper, a calendar, a sign, a vent or a switch plate."""
    shape = _panel(None, rng(0.08, 0.4), rng.skewed(0.004, 0.05), rng(0.1, 0.4))
    return shape.made_of(rng.pick(Material.WHITE, Material.ANY, Material.PLASTIC))


def clock(rng: Rng) -> Shape:
    """Or a plate, a speaker or a dartboard: round, and so no picture."""
    size, depth = rng(0.2, 0.5), rng(0.02, 0.08)
    shape = Shape(None, size, depth, size)
    shape.box(0, 0, 0.15 * size, 0.7 * size, depth + 0.04, 0.7 * size, kind=CUT)
    return shape.box(0, -depth / 2, size / 2, size, size, depth, lean=QUARTER, oval=1)


def whiteboard(rng: Rng) -> Shape:
    size = (rng.skewed(0.8, 3.6), rng(0.012, 0.04), rng(0.8, 1.3))
    shape = _panel("whiteboard", *size, rng.skewed(0, 0.25))
    _frame(shape, 0.025, Material.METAL)
    return shape.box(0, -0.04, 0, shape.width, rng(0.03, 0.08), 0.025, material=Material.METAL)


def notice_board(rng: Rng) -> Shape:
    """Or a blackboard."""
    shape = _panel(None, rng(0.9, 2.6), rng(0.015, 0.04), rng(0.8, 1.25))
    shape.made_of(rng.pick(Material.BLACK, Material.CASEWORK, Material.FABRIC))
    for _ in range(rng.pick(0, rng.randint(1, 8))):
        place = (rng.around(shape.width / 2 - 0.15), -shape.depth / 2, rng(0, shape.height - 0.3))
        shape.box(*place, 0.21, 0.004, 0.29, faces=FRONT, material=Material.WHITE)
    return _frame(shape, 0.03, Material.METAL)


def mirror(rng: Rng) -> Shape:
    size = (rng(0.4, 1.4), rng.skewed(0.02, 0.13), rng(0.6, 1.2))
    shape = _panel(None, *size, rng.pick(0, rng(0.4, 1.0), 1.0)).made_of(Material.METAL)
    if rng.chance(0.4):  # what it reflects seems to lie behind it
        place = (rng.around(0.2), rng(0.4, 1.0), -0.2)
        shape.box(*place, size[0], 0.4, size[2], puff=0.6, soft=0.3, frail=rng(0.35, 0.6))
    if rng.chance(0.5):
        _frame(shape, rng(0.03, 0.08), Material.CASEWORK)
    return shape


def television(rng: Rng) -> Shape:
    """On a bracket. A glossy screen may leave nothing but its rim."""
    width, depth = rng(0.7, 1.8), rng.skewed(0.06, 0.28)
    shape = Shape("television", width, depth, width * 0.58).hide_wall()
    shape.slab(0, shape.height, faces=ALL_FACES - FRONT - BACK, frail=rng(0, 0.4))
    shape.slab(0, shape.height, faces=FRONT, frail=rng.pick(rng(0.1, 0.5), rng(0.4, 0.9)))
    return _frame(shape, rng(0.04, 0.1), Material.BLACK)


def towel(rng: Rng) -> Shape:
    """Or a coat on a hook."""
    shape = Shape(None, rng(0.25, 0.6), rng(0.06, 0.22), rng(0.35, 0.9))
    return shape.slab(
        0, shape.height, puff=rng(0.1, 0.7), soft=0.05, taper=rng(0.9, 1.3), material=Material.LINEN
    )


def wall_box(rng: Rng) -> Shape:
    """A dispenser or a switch box."""
    shape = Shape(None, rng(0.1, 0.4), rng(0.05, 0.22), rng(0.1, 0.45))
    return shape.slab(0, shape.height, puff=rng.skewed(0, 1))


def toilet(rng: Rng) -> Shape:
    width, depth, seat = rng(0.36, 0.44), rng(0.65, 0.77), rng(0.39, 0.46)
    shape, bowl = Shape("toilet", width + 0.08, depth, 0.8), rng(0.46, 0.54)
    y, taper = (bowl - depth) / 2, rng(0.5, 0.75)
    if rng.chance(0.45):
        shape.box(0, y, seat - 0.24, width, bowl, 0.26, oval=0.9, taper=taper)
    else:
        shape.basin((0, y, seat - 0.24), (width, bowl, 0.24), 0.06, rng(0.1, 0.2), 0.9, taper)
        if rng.chance(0.5):
            shape.box(0, y + bowl / 2 - 0.02, seat, width, 0.04, 0.42, lean=0.12, puff=0.7)
    shape.box(0, depth / 2 - 0.15, seat - 0.2, width * 0.7, 0.3, 0.19, puff=0.2)
    if rng.chance(0.7):
        tank = (rng(0.42, 0.53), rng(0.18, 0.23), rng(0.3, 0.42))
        shape.box(0, depth / 2 - 0.11, seat - 0.02, *tank, oval=0.25, puff=0.1, taper=0.88)
    else:
        shape.box(0, depth / 2 - 0.09, seat, 0.06, 0.08, rng(0.1, 0.4))
        if rng.chance(0.6):
            return shape
    return shape.box(0, 0, 0, width * 0.6, depth * 0.68, seat - 0.18, oval=0.7, taper=1.1)


def _tap(shape: Shape, rng: Rng, z: float) -> Shape:
    y, rise = shape.depth / 2 - 0.04, rng.skewed(0.05, 0.26 if shape.width > 0.6 else 0.14)
    shape.box(0, y, z, 0.05, 0.05, rise).box(0, y - 0.07, z + rise - 0.03, 0.04, 0.15, 0.035)
    return shape.pair(0.1, y, z, 0.05, 0.05, 0.05)


def inset_sink(rng: Rng, kitchen: bool) -> Shape:
    """A basin that hangs below z = 0, through the worktop that it cuts."""
    width = rng(0.5, 0.85) if kitchen else rng(0.4, 0.58)
    depth, drop = rng(0.4, 0.5) if kitchen else rng(0.34, 0.46), rng(0.11, 0.2)
    shape, oval = Shape("sink", width, depth, drop), 0.2 if kitchen else rng.pick(0.3, 1, 1)
    shrink = 1 - 0.2 * oval
    shape.box(0, 0, -0.3, width * shrink - 0.03, depth * shrink - 0.03, 0.62, kind=CUT)
    bowls = 2 if width > 0.7 and rng.chance(0.7) else 1
    for x in spread(width, bowls):
        size = (width / bowls, depth, drop + 0.01)
        shape.basin((x, 0, -drop), size, rng(0.025, 0.05), drop, oval, 0.85 - 0.35 * oval)
    return _tap(shape.made_of(Material.METAL) if kitchen else shape, rng, 0)


def wall_sink(rng: Rng) -> Shape:
    width, depth, top, body = rng(0.42, 0.65), rng(0.38, 0.54), rng(0.78, 0.88), rng(0.14, 0.24)
    shape, style = Shape("sink", width, depth, top + 0.1), (rng(0.15, 0.9), rng(0.55, 0.95))
    shape.basin((0, -0.02, top - body), (width, depth - 0.04, body), 0.05, body - 0.03, *style)
    shape.box(0, depth / 2 - 0.05, top - 0.08, width, 0.1, rng(0.08, 0.17))
    low, girth = rng.pick((0, 0.18), (0.36, 0.08), (0.42, 0.08), (0.5, 0.08))
    shape.box(0, 0.08, low, girth, girth, top - body - low, oval=1)
    return _tap(shape, rng, top)


def bathtub(rng: Rng, width: float) -> Shape:
    depth, height = rng(0.7, 0.84), rng.skewed(0.36, 0.62)
    shape, oval = Shape("bathtub", width, depth, height), rng.skewed(0.02, 0.3)
    shape.box(0, 0, -0.05, width - 0.05, depth - 0.05, 0.1, kind=CUT)
    return shape.basin((0, 0, 0), (width, depth, height), rng(0.05, 0.09), height - 0.05, oval, 1)


def worktop(rng: Rng, width: float, depth: float) -> Shape:
    """A counter, with its upper face at z = 0."""
    thickness = rng(0.035, 0.16)
    shape = Shape("counter", width, depth, thickness, 0.0, base=(0, -thickness))
    shape.slab(-thickness, thickness)
    if rng.chance(0.8):
        shape.box(0, depth / 2 - 0.015, 0, width, 0.03, rng(0.07, 0.2))
    return shape.made_of(Material.STONE)
