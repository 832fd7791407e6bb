"""Fitted kitchens and bathrooms."""

from sparse_cmr3d.data.rooms import clutter, fixtures, furniture, seating
from sparse_cmr3d.data.rooms.groups import stand, strew
from sparse_cmr3d.data.rooms.parts import QUARTER, Pose, Shape, spread
from sparse_cmr3d.data.rooms.room import Room, Space


def _units(room: Room, pose: Pose, width: float, depth: float, top: float, sink: bool) -> None:
    """Base cabinets under a worktop."""
    dice = room.dice
    room.put(furniture.carcass(dice, "cabinet", width, depth - 0.04, top - 0.04), pose.at(y=0.02))
    worktop, surface = fixtures.worktop(dice, width, depth), pose.at(z=top)
    if width < 0.9 and dice.chance(0.6):
        worktop.label = None
    room.put(room.vary(worktop, fitted=True), surface)
    strew(room, worktop, surface.at(y=0.08), 3.5)
    if dice.chance(0.5):
        room.put(clutter.appliance(dice), surface.at(dice.around(width / 2 - 0.2), 0.08))
    if sink and width > 0.95:
        room.put(fixtures.inset_sink(dice, True), surface.at(dice.around(width / 2 - 0.47)))


def _wall_units(room: Room, pose: Pose, width: float, z: float, height: float) -> None:
    """``pose`` is on the wall."""
    depth = room.dice(0.3, 0.38)
    units = furniture.carcass(room.dice, "cabinet", width, depth, min(height, room.height - z))
    room.put(units, pose.at(y=-depth / 2, z=z))


def kitchen_run(space: Space, sink: bool = True, appliances: bool = True) -> None:
    """Units along a wall, broken by a stove and ended by a refrigerator, with cupboards above."""
    room, dice = space.room, space.dice
    depth, top, upper, rise = dice(0.6, 0.68), dice(0.86, 0.94), dice(1.3, 1.5), dice(0.6, 1.0)
    length = min(dice(1.6, 4.4), max(space.width, space.depth))
    while not (pose := space.by_wall(length, depth, 2.2, clear=0.7)):
        if (length := length - 0.45) < 0.9:
            return
    way, left, cupboards = dice.pick(-1, 1), length, dice.chance(0.8)

    def take(width: float) -> Pose:
        nonlocal left
        left -= width
        return pose.at(way * (left + width / 2 - length / 2), depth / 2)

    if appliances and left > 2.0 and dice.chance(0.6):
        fridge = room.vary(furniture.refrigerator(dice))
        wall = take(min(fridge.width, 1.0) + 0.05)
        room.put(fridge, wall.at(y=-fridge.depth / 2 - 0.04))
        if cupboards and fridge.height < 1.8 and dice.chance(0.4):
            _wall_units(room, wall, fridge.width, 1.85, upper + rise - 1.7)
    above = left
    if cupboards:
        _wall_units(room, pose.at(way * (above - length) / 2, depth / 2), above, upper, rise)
    if appliances and left > 2.1 and dice.chance(0.6):
        if dice.chance(0.6):
            width = dice(0.35, min(left - 1.7, 1.0))
            _units(room, take(width).at(y=-depth / 2), width, depth, top, sink=False)
        stove = fixtures.stove(dice)
        wall = take(stove.width)
        room.put(stove, wall.at(y=-stove.depth / 2))
        hood = Shape(None, stove.width, 0.46, 0.4).slab(0, dice(0.12, 0.42))
        room.put(hood, wall.at(y=-0.23, z=upper + dice(-0.02, 0.1)))
    width = left
    _units(room, take(width).at(y=-depth / 2), width, depth, top, sink)


def island(space: Space) -> None:
    """Or a reception desk."""
    room, dice = space.room, space.dice
    width, depth, top = dice(1.1, 2.6), dice(0.6, 0.95), dice(0.88, 1.1)
    if pose := space.in_open(width + 0.3, depth + 0.7, top, askew=0):
        _units(room, pose, width, depth, top, sink=dice.chance(0.2))
        stool = seating.stool(dice)
        for x in spread(width, dice.pick(0, 0, 2, 3)):
            room.put(stool, pose.at(x, depth / 2 + 0.25))


def washing(space: Space, basins: int = 1) -> None:
    """Wash basins, on the wall or in a vanity, under a mirror."""
    room, dice = space.room, space.dice
    if dice.chance(0.35):
        sink = room.vary(fixtures.wall_sink(dice))
        width, depth = basins * (sink.width + 0.15), sink.depth
        if not (pose := space.by_wall(width, depth, 1.9, clear=0.4)):
            return
        for x in spread(width, basins):
            room.put(sink, pose.at(x))
    else:
        width, depth, top = basins * dice.skewed(0.62, 1.5), dice(0.5, 0.6), dice(0.78, 0.9)
        if not (pose := space.by_wall(width, depth, 1.9, clear=0.4)):
            return
        worktop = fixtures.worktop(dice, width, depth)
        if basins == 1 and dice.chance(0.8):
            vanity = furniture.carcass(dice, "cabinet", width, depth - 0.03, top - 0.04)
            if width < 1.1 or dice.chance(0.6):
                vanity.parts += [part._replace(z=part.z + top) for part in worktop.parts]
                worktop.parts = []
            room.put(vanity, pose)
        room.put(worktop, pose.at(z=top))
        strew(room, worktop, pose.at(z=top), 3)
        sink = fixtures.inset_sink(dice, False)
        for x in spread(width, basins):
            room.put(sink, pose.at(x, z=top))
    if dice.chance(0.8):
        mirror = fixtures.mirror(dice)
        room.put(mirror, pose.at(y=(depth - mirror.depth) / 2, z=dice(1.0, 1.2)))


def bathing(space: Space) -> None:
    """A bathtub or a shower tray, usually behind a curtain."""
    room, dice = space.room, space.dice
    side = int(space.depth < space.width)
    width = space.length(side) if space.length(side) < 1.75 else dice(1.35, 1.7)
    if dice.chance(0.7):
        tub = room.vary(fixtures.bathtub(dice, width - 0.02), fitted=True)
    else:
        width = dice(0.8, 1.2)
        tub = Shape(None, width, 0.85, 0.12).basin((0, 0, 0), (width, 0.85, 0.12), 0.06, 0.09, 0, 1)
    if not (pose := space.by_wall(width, tub.depth, 2.0, side=side + dice.pick(0, 2))):
        return
    room.put(tub, pose)
    for end in (-1, 1):
        place = pose.at(end * (width / 2 + 0.05))
        if dice.chance(0.6) and space.claim(place, 0.1, tub.depth, room.height):
            room.put(Shape(None, 0.1, tub.depth, room.height).slab(0, room.height), place)
    if dice.chance(0.75):
        rail, front = dice(1.8, 2.05), pose.at(y=-tub.depth / 2 + dice(-0.06, 0.08))
        drawn, low = min(dice.pick(dice(0.3, 0.6), dice(0.3, 1.6)), width), dice.skewed(0.03, 0.45)
        curtain = room.vary(fixtures.curtain(dice, "shower curtain", drawn, rail - low), True)
        room.put(curtain, front.at(dice.pick(-1, 1) * (width - drawn) / 2, z=low))
        room.put(Shape(None, width, 0.035, 0.035).slab(0, 0.035), front.at(z=rail))


def lavatory(space: Space) -> None:
    if placed := stand(space, fixtures.toilet):
        shape, pose = placed
        space.keep_clear(pose.at(y=-0.2), shape.width + 0.2, shape.depth + 0.4)


def stalls(space: Space) -> None:
    """A public toilet's row of cubicles."""
    room, dice = space.room, space.dice
    pitch, depth, toilet = dice(0.85, 1.15), dice(1.3, 1.6), room.vary(fixtures.toilet(dice))
    for count in range(dice.randint(1, 4), 0, -1):
        if pose := space.by_wall(count * pitch, depth, 0.9, clear=0.6):
            space.walkways.append(space.taken.pop())
            break
    else:
        return
    low, height = dice(0.15, 0.3), dice(1.5, 1.8)
    panel = Shape(None, 0.04, depth, height).slab(low, height)
    room.put(panel, pose.at(-count * pitch / 2))
    for x in spread(count * pitch, count):
        room.put(toilet, pose.at(x, (depth - toilet.depth) / 2))
        room.put(panel, pose.at(x + pitch / 2))
        room.put(fixtures.wall_box(dice), pose.at(x + pitch / 2 - 0.08, 0, 0.6, -QUARTER))
        swing = dice.pick(-1, 1) * dice(1.1, 1.55)
        hinge = pose.at(x - pitch / 2 + 0.08, -depth / 2, low, swing)
        room.put(fixtures.door_leaf(dice, 0.62, height), hinge.at(0.31))
        space.sights.append((pose.at(x, -depth / 2), pose.at(x, depth / 2)))
