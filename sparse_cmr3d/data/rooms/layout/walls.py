"""What hangs on walls, and the ways in which they are not flat.

Were doors and windows the only breaks in a wall, a detector would take every break for one.
"""

import math

from sparse_cmr3d.data.rooms.catalog import clutter, fixtures, furniture, household
from sparse_cmr3d.data.rooms.catalog.parts import (
    ALL_FACES,
    BACK,
    CUT,
    FRONT,
    HOLLOW,
    SHELL,
    Material,
    Rng,
    Shape,
    spread,
)
from sparse_cmr3d.data.rooms.layout.placing import hang, strew
from sparse_cmr3d.data.rooms.layout.room import Space


def sloping_ceiling(space: Space) -> None:
    """The underside of a roof, which rises from a knee wall."""
    room, rng, side = space.room, space.rng, space.rng.randrange(4)
    knee, lean = rng(1.0, 1.9), rng(0.5, 0.95)
    slope = Shape(None, space.length(side), 0.002, (room.height - knee) / math.cos(lean))
    slope.slab(knee, slope.height, lean=-lean, kind=SHELL, faces=FRONT, material=Material.WALL)
    room.put(slope, space.wall(side))
    space.block(space.wall(side).at(z=knee + 0.1), slope.width, 0.8, room.height)


def niche(space: Space) -> None:
    """A recess with a solid back: bare, or with shelves, or a fireplace."""
    room, rng = space.room, space.rng
    width, depth, z = rng(0.4, 1.8), rng.skewed(0.05, 0.5), rng.pick(0.05, rng(0.7, 1.4))
    height = rng(0.35, min(2.2 - z, 1.5))
    if not (pose := space.by_wall(width + 0.1, 0.04, height, z)):
        return
    shape = Shape(None, width, depth, height, 0.0)
    shape.box(0, -depth / 2, 0, width, 0.08, height, kind=CUT)
    lining = rng.pick(Material.WALL, Material.WALL, Material.CASEWORK, Material.BLACK)
    shape.slab(0, height, kind=HOLLOW, faces=ALL_FACES - FRONT, material=lining)
    if z < 0.1 and height < 1.2:
        shape.box(0, -depth / 2 - 0.08, height + 0.2, width + 0.4, 0.2, 0.07)
    elif depth > 0.15 and rng.chance(0.5):
        shape.label = "shelf"
        for level in spread(height, int(height / 0.35)):
            shape.slab(height / 2 + level, 0.03)
    room.put(shape, pose := pose.at(y=0.02 + depth / 2))
    strew(room, shape, pose, 8)


def panelling(space: Space) -> None:
    """Wainscot, boxing or pilasters along a stretch of wall."""
    room, rng = space.room, space.rng
    width, depth = rng(0.8, max(space.width, space.depth)), rng.skewed(0.02, 0.2)
    z, height = rng.pick((0, rng(0.7, 1.4)), (0, room.height), (rng(0.8, 2), rng(0.15, 0.35)))
    if not (pose := space.by_wall(width, depth, height, z)):
        return
    shape = Shape(None, width, depth, height)
    if height > 2 and rng.chance(0.6):
        girth = rng(0.06, 0.35)
        for x in spread(width, max(1, int(width / rng(0.7, 2)))):
            shape.box(x, 0, 0, girth, depth, height)
    else:
        shape.hide_wall().slab(0, height, faces=ALL_FACES - BACK)
    room.put(shape.made_of(rng.pick(Material.WALL, Material.WALL, Material.TRIM)), pose)


def gap(space: Space) -> None:
    """A piece of wall that the scan missed."""
    rng, side = space.rng, space.rng.randrange(4)
    width, z, height = rng(0.3, 1.6), rng(0.2, 1.8), rng(0.3, 1.2)
    if pose := space.by_wall(width, 0.04, height, z, side=side):
        ragged = Shape(None, width, 0.002, height).hide_wall()
        ragged.slab(0, height, faces=FRONT, frail=rng(0.45, 0.9), material=Material.WALL)
        space.room.put(ragged, pose.at(y=0.02))


def bulge(space: Space) -> None:
    """A piece of wall that came out a little before or behind the rest."""
    rng = space.rng
    width, z, height = rng.skewed(0.3, 1.5), rng(0.7, 1.9), rng.skewed(0.3, 1.1)
    if pose := space.by_wall(width, 0.04, height, z):
        piece = Shape(None, width, 0.002, height).hide_wall()
        style = {"bend": rng.around(0.03), "lean": rng.around(0.04), "soft": rng(0, 0.05)}
        piece.box(0, rng(-0.04, 0.015), 0, width, 0.002, height, faces=FRONT, **style)
        space.room.put(piece.made_of(Material.WALL), pose.at(y=0.02))


def repainted(space: Space) -> None:
    """A stretch of wall in another shade, as paint, a shadow or a change of exposure leaves it."""
    rng = space.rng
    width, height = rng.skewed(0.2, 2.5), space.room.height
    if pose := space.by_wall(width, 0.04, height):
        piece = Shape(None, width, 0.002, height).hide_wall().slab(0, height, faces=FRONT)
        space.room.put(piece.made_of(rng.pick(Material.TRIM, Material.STONE)), pose.at(y=0.02))


def gallery(space: Space) -> None:
    """Pictures of one frame, in a row or a grid: alike, or some upright and some on their sides."""
    room, rng = space.room, space.rng
    columns, rows = rng.pick((2, 1), (2, 1), (3, 1), (4, 1), (1, 2), (2, 2), (2, 2), (2, 2), (3, 2))
    long = rng(0.35, 0.9) if rows == 1 else rng(0.26, 0.55)
    short, between, style = long * rng(0.65, 1), rng.skewed(0.03, 0.3), rng.getrandbits(32)
    sides = rng.pick((long,), (short,), (short, long))
    widths = [rng.choice(sides) for _ in range(columns)]
    heights = [[rng.pick(short, long) for _ in range(rows)] for _ in widths]
    width, height = sum(widths) + columns * between, rows * (long + between)
    if not (pose := space.by_wall(width, 0.06, height, rng(1.45, 1.75) - height / 2)):
        return
    x = -width / 2
    for own, column in zip(widths, heights, strict=True):
        z = 0.0
        for tall in column:
            picture = fixtures.picture(Rng(style), (own, tall))
            room.put(picture, pose.at(x + (own + between) / 2, 0.03 - picture.depth / 2, z))
            z += tall + between
        x += own + between


def roughen(space: Space) -> None:
    rng = space.rng
    for change, mean in (
        (niche, 0.3),
        (panelling, 0.65),
        (bulge, 1.2),
        (repainted, 0.35),
        (gap, 0.4 * space.room.mess),
    ):
        for _ in range(rng.count(mean)):
            change(space)


def decorate(space: Space, home: bool) -> None:
    rng, mess, size = space.rng, space.room.mess, space.area**0.5 / 4
    for _ in range(rng.count(size * (0.36 if home else 0.14))):
        gallery(space)
    for make, mean, low, high in (
        (fixtures.whiteboard, 0.03 if home else 0.6, 0.8, 1.05),
        (fixtures.notice_board, 0.03 if home else 0.25, 0.8, 1.05),
        (fixtures.picture, size * (1.0 if home else 0.45), 0.95, 1.75),
        (fixtures.television, 0.1, 0.9, 1.5),
        (fixtures.mirror, 0.22 if home else 0.04, 0.5, 1.2),
        (furniture.wall_shelf, 0.25, 1.0, 1.6),
        (fixtures.wall_box, 1.0 * mess, 0.7, 1.9),
        (fixtures.clock, 0.45, 1.3, 2.0),
        (household.wall_lamp, 0.25 if home else 0.06, 1.1, 1.8),
        (fixtures.towel, 0.45 * mess, 0.7, 1.4),
        (fixtures.notice, 0.6 * mess, 1.0, 1.6),
        (clutter.coat_hooks, 0.12 * mess, 0.6, 0.9),
    ):
        for _ in range(rng.count(mean)):
            hang(space, make, low, high)
