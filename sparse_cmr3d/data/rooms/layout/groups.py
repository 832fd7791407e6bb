"""Furniture that stands together in living and working rooms."""

import math

from sparse_cmr3d.data.rooms.catalog import clutter, fixtures, furniture, household, seating, tables
from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Pose, Shape, spread
from sparse_cmr3d.data.rooms.layout.placing import hang, stand, strew
from sparse_cmr3d.data.rooms.layout.room import Space, bounds, overlap


def _seat(space: Space, chair: Shape, edge: Pose, untidy: float) -> None:
    """A chair at the edge of a table that lies towards -y: tucked under it, or pulled out."""
    rng = space.rng
    out = rng(-0.22, 0.18) + untidy * rng.skewed(0, 0.45)
    turn = rng.gauss(0, 0.06 + untidy * (0.2 + 1.6 * max(out, 0)))
    if rng.chance(0.1 + 0.6 * untidy):  # or a model would read its heading off the table
        out, turn = max(out, rng(-0.05, 0.25)), rng.around(math.pi)
    pose = edge.at(rng.around(0.05), out, yaw=turn)
    core = bounds(pose, 0.3, 0.3, 0.5)
    in_the_way = space.taken[:-1] + space.seats  # the last place taken is its own table's
    if space.holds(pose.at(y=0.45)) and not any(overlap(core, other) for other in in_the_way):
        space.room.put(chair, pose)
        space.seats.append(bounds(pose, 0.42, 0.42, 0.9))
        if rng.chance(0.05 * space.room.mess):
            space.room.put(clutter.heap(rng), pose.at(z=0.45))
        elif rng.chance(0.04 * space.room.mess):  # a coat over its back
            space.room.put(fixtures.towel(rng), pose.at(y=chair.depth / 2, z=0.2))
        elif rng.chance(0.008 * space.room.mess):
            space.room.put(clutter.seated_person(rng), pose)


def _table_with_chairs(space: Space, table: Shape, pose: Pose, chair: Shape, circle: bool) -> None:
    rng = space.rng
    space.room.put(table, pose)
    strew(space.room, table, pose, rng.skewed(0, 2.5))
    pitch, filled, untidy = chair.width + rng(0.08, 0.35), rng(0.6, 1.2), rng.random()
    if circle:
        count, start = min(int(math.pi * (table.width + 0.1) / pitch), 6), rng(0, 2)
        turns = [start + i * math.tau / count for i in range(count)]
        edges = [pose.at(yaw=turn).at(y=table.width / 2) for turn in turns]
    else:
        places = spread(table.width, max(1, int(table.width / pitch)))
        edges = [pose.at(yaw=a).at(x, table.depth / 2) for x in places for a in (0, math.pi)]
        if table.depth > 0.75 and rng.chance(0.6):
            edges += [pose.at(yaw=a).at(y=table.width / 2 + 0.08) for a in (QUARTER, -QUARTER)]
    for edge in edges:
        if rng.chance(filled):
            _seat(space, chair, edge, untidy)


def dining(space: Space, count: int = 1) -> None:
    room, rng = space.room, space.rng
    circle, height = rng.chance(0.3), rng(0.71, 0.78)
    width = rng(0.7, 1.4) if circle else rng(0.75, 2.3)
    depth = width if circle else min(width, rng(0.65, 1.2))
    table = room.vary(tables.table(rng, width, depth, height, circle), fitted=True)
    make = rng.choices((seating.side_chair, seating.office_chair, seating.stool), (11, 3, 1))[0]
    chair = room.vary(make(rng))
    for _ in range(count):
        if pose := space.in_open(width + 0.5, depth + 0.95, 0.9, askew=0.25):
            if rng.chance(0.12):
                lamp = household.pendant_lamp(rng)
                room.put(lamp, pose.at(z=min(room.height, 2.5) - lamp.height))
            _table_with_chairs(space, table, pose, chair, circle)


def meeting(space: Space) -> None:
    """One long table down the middle."""
    room, rng = space.room, space.rng
    side = int(space.depth > space.width)
    width = max(1.2, min(space.length(side) - rng(1.7, 2.8), 5.5))
    depth = max(0.8, min(space.length(side + 1) - 2.0, rng(0.9, 1.6)))
    table = tables.table(rng, width, depth, rng(0.72, 0.77), rng.pick(0, 0, 0.3, 0.7))
    chair = room.vary(rng.pick(seating.side_chair, *[seating.office_chair] * 2)(rng))
    pose = space.center.at(rng.around(0.2), rng.around(0.2), yaw=side * QUARTER)
    space.block(pose, width + 0.6, depth + 0.8, 0.9)
    _table_with_chairs(space, table, pose, chair, circle=False)


def ranks(space: Space) -> None:
    """Rows of chairs that face one way, with or without tables."""
    room, rng = space.room, space.rng
    chair = room.vary(rng.pick(*[seating.side_chair] * 2, seating.office_chair)(rng))
    seats, with_tables, untidy = rng.pick(1, 2, 2, 3), rng.chance(0.75), rng.skewed(0, 1)
    width = seats * (chair.width + (rng(0.15, 0.35) if with_tables else rng(0.02, 0.1)))
    table = tables.table(rng, width, rng(0.45, 0.75), rng(0.71, 0.77))
    table.label = rng.pick("table", "table", "desk")
    step_x = width + rng.pick(0.02, rng(0.4, 0.8))
    step_y = table.depth + rng(0.85, 1.3) if with_tables else rng(0.9, 1.3)
    columns, rows = int((space.width - 1) / step_x), int((space.depth - 1.2) / step_y)
    columns, rows = min(columns, 6 // seats), min(rows, 4)
    for x in spread(columns * step_x, columns):
        for y in spread(rows * step_y, rows):
            pose = space.center.at(x, y, yaw=rng.around(0.06 * untidy))
            if rng.chance(0.9) and space.claim(pose.at(y=0.1), width - 0.1, 0.7, 0.9):
                if with_tables:
                    room.put(table, pose)
                    strew(room, table, pose, 0.4)
                for place in spread(width, seats):
                    _seat(space, chair, pose.at(place, table.depth / 2), untidy * with_tables)


def workplaces(space: Space, count: int = 1) -> None:
    """Desks of one make, each with its chair and its equipment."""
    room, rng = space.room, space.rng
    chair = room.vary(rng.pick(seating.side_chair, *[seating.office_chair] * 3)(rng))
    longest = rng.pick(2.0, 2.2, min(max(space.width - 0.5, 2.2), 4.2))
    desk = room.vary(tables.desk(rng, rng.skewed(1.15, longest)))
    for _ in range(count):
        pose = None
        if rng.chance(0.8):
            pose = space.by_wall(desk.width, desk.depth + 0.06, desk.height + 0.4, clear=0.7)
        if pose is None:
            if not (pose := space.in_open(desk.width, desk.depth + 0.8, 1.0, askew=0.05)):
                continue
            pose = pose.at(y=0.4)
            if rng.chance(0.3):
                divider = Shape(None, desk.width, 0.05, rng(1.1, 1.6))
                room.put(divider.slab(0, divider.height), pose.at(y=desk.depth / 2 + 0.03))
        room.put(desk, pose)
        strew(room, desk, pose, rng(2, 7))
        screens, width = rng.pick(0, 1, 1, int(desk.width / 0.6)), rng(0.42, 0.62)
        for x in spread(screens * width, screens):
            place = pose.at(x, desk.depth / 2 - 0.2, desk.top or 0.75, rng.around(0.2) - x)
            room.put(room.vary(household.screen(rng, width), fitted=True), place)
        if rng.chance(0.25) and not space.holds(pose.at(y=desk.depth / 2 + 0.3)):
            shelves = furniture.cubbyholes(rng, desk.width * rng(0.5, 1))
            place = pose.at(y=(desk.depth - shelves.depth) / 2, z=desk.height + rng(0.42, 0.6))
            if space.claim(place, shelves.width, shelves.depth, shelves.height):
                room.put(shelves, place)
        if rng.chance(0.2):
            x = rng.pick(-1, 1) * (desk.width / 2 - 0.15)
            place = pose.at(x, desk.depth / 2 - 0.22, desk.top or 0.75, -x * rng.random())
            room.put(room.vary(household.desk_lamp(rng), fitted=True), place)
        if not any(min(part.width, part.depth, part.height) > 0.3 for part in desk.parts):
            drawers = furniture.pedestal(rng)
            reach = (desk.width - drawers.width) / 2 - 0.08
            for x in (rng.pick(-reach, reach), rng.around(0.3))[: 1 + (desk.width > 2.6)]:
                if rng.chance(0.55):
                    room.put(
                        drawers, pose.at(x, (drawers.depth - desk.depth) / 2 + rng(-0.05, 0.15))
                    )
        for _ in range(rng.count(0.8 * room.mess)):
            below = rng.choices((clutter.boxes, clutter.heap, household.trash_can), (2, 2, 1))[0](
                rng
            )
            if below.height < 0.65:
                room.put(below, pose.at(rng.around(desk.width / 2 - 0.25), rng.around(0.15)))
        for x in spread(desk.width, max(1, int(desk.width / 1.2))):
            if rng.chance(0.9):
                edge = pose.at(x + rng.around(0.2), -desk.depth / 2, yaw=math.pi)
                _seat(space, chair, edge, rng(0.3, 1.3))


def _beside(space: Space, shape: Shape, pose: Pose, side: int, piece: Shape) -> None:
    """A small piece next to a large one, often with a lamp."""
    room, rng = space.room, space.rng
    x = side * ((shape.width + piece.width) / 2 + rng(0.05, 0.15))
    place = pose.at(x, (shape.depth - piece.depth) / 2 - 0.04)
    if space.claim(place, piece.width, piece.depth, piece.height):
        room.put(piece, place)
        strew(room, piece, place, 5)
        if rng.chance(0.5):
            room.put(
                room.vary(household.table_lamp(rng), fitted=True), place.at(y=0.05, z=piece.height)
            )


def sleeping(space: Space, count: int = 1) -> None:
    room, rng = space.room, space.rng
    bed, night_stand = room.vary(seating.bed(rng)), room.vary(furniture.night_stand(rng))
    for _ in range(count):
        if bed.width < 1.15 and rng.chance(0.6):
            pose = space.by_wall(bed.depth + 0.1, bed.width + 0.1, bed.height)
            pose = pose and pose.at(yaw=rng.pick(-QUARTER, QUARTER))
        else:
            pose = space.by_wall(bed.width + 0.08, bed.depth + 0.12, bed.height, clear=0.3)
        if pose is None:
            continue
        room.put(bed, pose)
        strew(room, bed, pose, 0.4)
        if bed.top:
            pillows = 1 if bed.width < 1.2 else 2
            for y in rng.pick((0.25,), (0.25,), (0.22, 0.42)):
                for x in spread(bed.width - 0.1, pillows):
                    place = pose.at(x, bed.depth / 2 - y, bed.top, rng.around(0.2))
                    room.put(household.pillow(rng, rng(0.5, 0.7)), place)
        for side in (-1, 1):
            if rng.chance(0.65):
                _beside(space, bed, pose, side, night_stand)


def lounging(space: Space) -> None:
    """A sofa or two armchairs, a low table, and more seats round it."""
    room, rng = space.room, space.rng
    sofa, armchair = room.vary(seating.sofa(rng)), room.vary(seating.armchair(rng))
    size = (sofa.width, sofa.depth + 0.12, sofa.height)
    pose = space.by_wall(*size) if rng.chance(0.7) else None
    if not (pose := pose or space.in_open(*size, askew=0.3)):
        return
    if rng.chance(0.75):
        room.put(sofa, pose)
        for _ in range(rng.count(1.2 * room.mess)):
            spot = (rng.around(sofa.width / 2 - 0.35), sofa.depth / 2 - 0.42, 0.42)
            cushion = rng.pick(household.pillow(rng, rng(0.35, 0.5)), clutter.heap(rng))
            room.put(cushion, pose.at(*spot, rng.around(0.6)))
    else:
        for x in spread(max(sofa.width, 2 * armchair.width + 0.03), 2):
            room.put(armchair, pose.at(x, yaw=-x * rng(0, 0.6)))
    table = room.vary(rng.pick(*[tables.coffee_table] * 5, seating.ottoman)(rng))
    if table.label == "ottoman" and table.width > 0.65:  # it serves as one, and is called one
        table.label = "table"
    middle = pose.at(rng.around(0.2), -(sofa.depth + table.depth) / 2 - rng(0.25, 0.5))
    if rng.chance(0.8) and space.claim(middle, table.width, table.depth, table.height):
        room.put(table, middle)
        strew(room, table, middle)
    for turn in (QUARTER, -QUARTER, math.pi):
        seat = sofa if rng.chance(0.2) else armchair
        away = (table.depth if turn == math.pi else table.width) / 2 + seat.depth / 2
        place = middle.at(yaw=turn + rng.around(0.4) * rng.random()).at(y=away + rng(0.3, 0.7))
        if rng.chance(0.4) and space.claim(place, seat.width, seat.depth, seat.height):
            room.put(seat, place)
    for side in (-1, 1):
        if rng.chance(0.3):
            _beside(space, sofa, pose, side, room.vary(tables.end_table(rng)))


def waiting(space: Space) -> None:
    """Two armchairs with a low table tight between them."""
    room, rng = space.room, space.rng
    chair, table = room.vary(seating.armchair(rng)), room.vary(tables.end_table(rng))
    size = (2 * chair.width + table.width + 0.1, chair.depth + 0.15, chair.height)
    for _ in range(rng.pick(1, 2)):
        if pose := space.by_wall(*size, clear=0.4) or space.in_open(*size, askew=0.2):
            room.put(table, pose)
            strew(room, table, pose)
            for side in (-1, 1):
                x = side * (chair.width + table.width + 0.08) / 2
                room.put(chair, pose.at(x, -0.05, yaw=-side * rng.skewed(0, 0.5)))


def watching(space: Space) -> None:
    rng = space.rng
    if rng.chance(0.3):
        hang(space, fixtures.television, 0.9, 1.4)
    elif placed := stand(space, rng.pick(furniture.tv_stand, furniture.dresser)):
        shape, pose = placed
        space.room.put(household.screen(rng, rng(0.7, 1.25)), pose.at(z=shape.height))


def stacks(space: Space) -> None:
    """A library's bookshelves, back to back in the open."""
    rng = space.rng
    shelves = furniture.bookshelf(rng, rng(1.5, 3.8))
    for _ in range(rng.randint(1, 3)):
        if pose := space.in_open(shelves.width, 2 * shelves.depth + 1.2, 2.2, askew=0):
            space.walkways.append(space.taken.pop())
            space.block(pose, shelves.width, 2 * shelves.depth, shelves.height)
            whole = space.room.put(shelves, pose.at(y=-shelves.depth / 2))
            space.room.put(shelves, pose.at(y=shelves.depth / 2, yaw=math.pi), whole)
