"""Ways to place a piece of furniture, and the things that lie on and round it."""

from collections.abc import Callable

from sparse_cmr3d.data.rooms.catalog import clutter, household
from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Pose, Rng, Shape, spread
from sparse_cmr3d.data.rooms.layout.room import Room, Space, bounds

Maker = Callable[[Rng], Shape]
DECORATED = ("table", "cabinet", "dresser", "shelf", "bookshelf", "tv stand")


def strew(room: Room, shape: Shape, pose: Pose, per_square_metre: float = 3.0) -> None:
    """Leave things lying on top of a shape."""
    if shape.top is None:
        return
    rng, x, y = room.rng, max(shape.width / 2 - 0.12, 0), max(shape.depth / 2 - 0.12, 0)
    if shape.label in DECORATED and rng.chance(0.14):
        ornament = room.vary(rng.pick(household.pot_plant, household.table_lamp)(rng), True)
        if pose.z + shape.top + ornament.height < room.height:
            room.put(ornament, pose.at(rng.around(x), rng.around(y / 2), shape.top))
    for _ in range(min(rng.count(per_square_metre * room.mess * shape.width * shape.depth), 22)):
        thing = room.vary(rng.pick(*[clutter.small_thing] * 7, clutter.heap)(rng))
        room.put(thing, pose.at(rng.around(x), rng.around(y), shape.top, rng.around(QUARTER)))


def stand(space: Space, make: Maker, side: int | None = None) -> tuple[Shape, Pose] | None:
    """Put one piece against a wall, with things on it."""
    room, rng = space.room, space.rng
    shape, gap = room.vary(make(rng)), rng.skewed(0.01, 0.12)
    clear = 0.45 if shape.height > 0.6 and shape.width > 0.6 else 0
    pose = space.by_wall(shape.width, shape.depth + gap, shape.height, clear=clear, side=side)
    if pose is None:
        return None
    pose = pose.at(
        y=-gap / 2,
        yaw=rng.around(0.6 if shape.width < 0.5 or shape.label == "chair" else 0.04) * rng.random(),
    )
    room.put(shape, pose)
    strew(room, shape, pose, 0.6 if shape.label == "chair" else 3.5)
    return shape, pose


def cornered(space: Space, make: Maker) -> None:
    """Put one piece across a corner."""
    rng, side = space.rng, space.rng.randrange(4)
    shape = space.room.vary(make(rng))
    corner = space.wall(side).at(space.length(side) / 2, yaw=-QUARTER / 2)
    pose = corner.at(y=-(shape.width + shape.depth) / 2 - 0.03)
    if space.claim(pose, shape.width, shape.depth, shape.height):
        space.room.put(shape, pose)
        strew(space.room, shape, pose)


def crowd(space: Space, count: int) -> None:
    """Drop things right beside the furniture, where tidy people would keep the way clear."""
    room, rng = space.room, space.rng
    standing = [item for item in room.items if item.label and not item.pose.z]
    for _, pose, shape, _ in rng.choices(standing, k=count) if standing else ():
        thing = room.vary(rng.pick(clutter.heap, clutter.boxes, clutter.floor_thing)(rng))
        x, y = (shape.width + thing.width) / 2 + 0.05, (shape.depth + thing.depth) / 2 + 0.05
        place = pose.at(*rng.pick((-x, 0), (x, 0), (rng.around(x), -y)))
        box = bounds(place, thing.width - 0.1, thing.depth - 0.1, thing.height)
        if space.is_free(box, walkways=False):
            space.taken.append(box)
            room.put(thing, place)


def loose(space: Space, make: Maker) -> None:
    """Put one piece anywhere, at any angle."""
    shape = space.room.vary(make(space.rng))
    if pose := space.in_open(shape.width, shape.depth, shape.height, askew=0.7):
        space.room.put(shape, pose)


def hang(space: Space, make: Maker, low: float, high: float) -> None:
    """Hang something with its lower edge between two heights."""
    shape = make(space.rng)
    if shape.label not in (None, "shelf", "television", "cabinet", "lamp"):  # meshes have feet
        shape = space.room.vary(shape, fitted=True)
    z = min(space.rng(low, high), space.room.height - shape.height - 0.1)
    if pose := space.by_wall(shape.width + 0.1, shape.depth + 0.03, shape.height, z):
        space.room.put(shape, pose.at(y=0.015))
        strew(space.room, shape, pose, 10)


def row(space: Space, make: Maker, most: int) -> None:
    """Several of one piece, side by side along a wall."""
    rng = space.rng
    shape, whole = space.room.vary(make(rng)), None
    as_one = shape.label in ("bookshelf", "cabinet") and rng.chance(0.5)
    pitch, askew = (
        shape.width + rng.skewed(0.01, 0.25) * (not as_one),
        0.15 if shape.label == "chair" else 0.01,
    )
    for count in range(rng.randint(2, most), 0, -1):
        if pose := space.by_wall(count * pitch, shape.depth + 0.1, shape.height, clear=0.4):
            for x in spread(count * pitch, count):
                place = pose.at(x, yaw=rng.around(askew))
                whole = space.room.put(shape, place, whole if as_one else None)
            return
