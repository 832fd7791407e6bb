import numpy as np
import pytest
from building_support import block, boxes_at, room, scan, slab, standing, wall, walls, without

from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.structures.boxes import turned


def two_rooms(door, **shape):
    """Of 5 by 4 m, with a wall of 12 cm between them."""
    points = scan(room(**shape), room(5.12, 0, 10.12, 4, **shape))
    if door:
        points = without(points, 4.9, 1.5, 5.2, 1.5 + door, 0.03, 2.05)
    return scan(points, slab(5, 1.5, 5.12, 1.5 + door, 0))


@pytest.mark.parametrize("degrees", [0, 27, 45])
@pytest.mark.parametrize("door", [0, 0.9, 1.6])
@pytest.mark.parametrize("height", [2.6, 1.5])
def test_a_wall_parts_two_rooms_with_or_without_a_lintel(degrees, door, height):
    yaw = np.radians(degrees)
    building = Building(scan(turned(two_rooms(door, height=height, ceiling=height > 2), yaw)))
    # In the middle of each room, then a picture on each face of the wall.
    spots = np.array([(2.5, 2, 0.4), (7.5, 2, 0.4), (4.97, 0.7, 1.2), (5.15, 0.7, 1.2)])
    rooms = building.rooms_of(boxes_at(*turned(spots, yaw)))
    assert building.room_count == 2
    assert rooms[0] == rooms[2] != rooms[1] == rooms[3]
    assert building.plans[0].areas() == pytest.approx([20, 20], rel=0.12)


def library():
    points = room(0, 0, 9, 7)
    for x in 2.5, 4, 5.5:
        points = standing(points, x, 0.9, x + 0.5, 6.1, 0, 2.05)
    return points


ONE_ROOM = {
    "wardrobes to the ceiling": lambda: standing(room(), 0, 1.5, 0.6, 4, 0, 2.6),
    "shelves as a divider": lambda: standing(room(0, 0, 8, 4), 4, 0, 4.4, 3.1, 0, 2.0),
    "a library": library,
    "a pillar": lambda: standing(room(0, 0, 9, 3), 4.2, 1.25, 4.7, 1.75, 0, 2.6),
    "a beam": lambda: scan(room(0, 0, 8, 4), block(4, 0, 4.3, 4, 2.25, 2.6)),
    "a beam over desks": lambda: scan(
        standing(room(0, 0, 8, 4), 3.7, 0, 4.6, 3.2, 0, 0.75), block(4, 0, 4.3, 4, 2.25, 2.6)
    ),
    "an L": lambda: scan(
        without(room(0, 0, 8, 7), 3, -1, 9, 4), wall(3, 0, 3, 4, 0, 2.6), wall(3, 4, 8, 4, 0, 2.6)
    ),
    "floor seen through the door": lambda: scan(
        without(room(), 4.9, 1.5, 5.1, 2.4, 0.03, 2.05), slab(5, 1, 7, 3, 0)
    ),
    "no floor": lambda: without(room(ceiling=False), -1, -1, 6, 5, high=0.1),
    "no walls": lambda: slab(0, 0, 4, 4, 0),
    "one wall": lambda: wall(0, 0, 4, 0, 0, 2.5),
    "no points": lambda: np.empty((0, 3)),
}


@pytest.mark.parametrize("name", ONE_ROOM)
def test_one_room_stays_whole(name):
    building = Building(scan(ONE_ROOM[name]()))
    assert building.room_count == 1
    assert building.rooms_of(boxes_at((1, 1, 0.4), (50, 50, 0.4))).tolist() == [0, 0]


def test_a_low_scan_beside_a_tall_one_is_its_own_room():
    low = room(5.15, 0, 10, 4, height=1.4, ceiling=False)
    beyond = room(10.35, 0, 12.5, 4, height=1.4, ceiling=False)
    assert Building(scan(room(), low, beyond, room(12.65, 0, 17, 4))).room_count == 4


def test_a_lavatory_is_a_room():
    lavatory = scan(slab(5.12, 0, 6.07, 1.5, 0), walls(5.12, 0, 6.07, 1.5, 0, 2.6))
    building = Building(scan(room(), lavatory))
    assert building.rooms_of(boxes_at((2, 2, 0.4), (5.6, 0.4, 0.4))).tolist() == [0, 1]


def test_rooms_are_numbered_through_the_building():
    building = Building(scan(two_rooms(0.9), np.add(two_rooms(0.9), (0, 0, 3))))
    boxes = boxes_at((7, 2, 3.4), (2, 2, 0.4), (2, 2, 3.4), (7, 2, 0.4))
    assert building.rooms_of(boxes).tolist() == [3, 0, 2, 1]
    assert building.rooms_of(boxes[:0]).shape == building.storeys_of(boxes[:0]).shape == (0,)
