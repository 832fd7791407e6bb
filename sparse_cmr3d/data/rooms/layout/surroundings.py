"""What only some sensors add to a room."""

from sparse_cmr3d.data.rooms.catalog import clutter
from sparse_cmr3d.data.rooms.catalog.parts import FRONT, Material, Shape
from sparse_cmr3d.data.rooms.layout.room import Room


def street(room: Room) -> None:
    """Trees and house fronts, which a laser reaches through the windows."""
    rng = room.rng
    windows = [item.pose for item in room.items if item.label == "window"]
    for pose in windows[:2]:
        if rng.chance(0.5):
            front = Shape(None, rng(3, 6), 0.3, rng(2.5, 4))
            front.slab(0, front.height, faces=FRONT, frail=rng(0, 0.45))
            room.put(front, pose.at(rng.around(2), rng(5, 10), -pose.z, rng.around(0.4)))
        else:
            crown = Shape(None, rng(1, 2.5), rng(1, 2), rng(1, 2.5))
            crown.slab(0, crown.height, puff=1, soft=1.0, frail=0.6, material=Material.LEAF)
            room.put(crown, pose.at(rng.around(1.5), rng(3, 7), rng(-0.5, 1)))


def floaters(room: Room, damage: float) -> None:
    """The shreds that a reconstruction from video leaves in mid-air."""
    rng, space = room.rng, room.spaces[0]
    for _ in range(rng.count(damage * space.area / 5)):
        spot = (rng.around(space.width / 2), rng.around(space.depth / 2), rng(0, 2))
        room.put(clutter.phantom(rng), space.center.at(*spot, rng.around(3)))
