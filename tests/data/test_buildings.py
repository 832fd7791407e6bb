import numpy as np
import pytest

from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.data.rooms.buildings import Buildings
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.structures.boxes import turned


@pytest.fixture(scope="module")
def buildings():
    return Buildings(Rooms("val", oriented=True, points=20_000), samples=5)


@pytest.fixture(scope="module", params=[True, False], ids=["ceilings", "hand-held"])
def simulated(request, buildings):
    return buildings.make(1, 2, angled=True, split=True, ceilings=request.param)


def test_objects_are_in_the_rooms_and_boxes_that_the_truth_gives(simulated, buildings):
    scene, storeys, rooms, spaces = simulated
    names = np.array(buildings.classes)[scene.labels]
    assert len(set(names)) > 5
    for box, name, storey, (room, other) in zip(scene.boxes, names, storeys, rooms, strict=True):
        space = spaces[room]
        assert space.storey == spaces[other].storey == storey
        assert space.floor - 0.1 < box[2] < space.ceiling
        assert (room != other) == (name == "door")
        assert name in ("door", "window") or space.holds(box[None])[0]
    own = scene.boxes[scene.instances[scene.instances >= 0]]
    offsets = turned(scene.points[scene.instances >= 0] - own[:, :3], -own[:, 6])
    assert (np.abs(offsets) < own[:, 3:6] / 2 + 0.03).all()


def test_no_two_rooms_overlap(simulated):
    spots = np.random.default_rng(0).uniform(-20, 20, (20_000, 2))
    assert sum(space.holds(spots) for space in simulated.spaces if space.storey == 0).max() == 1


def test_storeys_and_rooms_are_recovered(simulated):
    scene, storeys, _, spaces = simulated
    building = Building(scene.points)
    np.testing.assert_array_equal(building.storeys_of(scene.boxes), storeys)
    assert [storey.level.max() for storey in building.storeys] == [1, 1]
    assert abs(building.room_count - len(spaces)) <= 2
    everything = np.arange(len(storeys))
    assert simulated.in_right_room(everything, building.rooms_of(scene.boxes)).mean() > 0.95


def test_merged_and_split_rooms_are_counted_as_wrong(simulated):
    own = simulated.rooms[:, 0]
    objects = np.flatnonzero(own == simulated.rooms[:, 1])
    sizes = np.bincount(own[objects])
    assert simulated.in_right_room(objects, own[objects] + 5).all()
    assert simulated.in_right_room(objects, 0 * objects).sum() == sizes.max()
    assert simulated.in_right_room(objects, objects).sum() == np.count_nonzero(sizes)


def test_a_flat_depends_on_its_seed_alone(buildings):
    plain = {"angled": False, "split": False, "ceilings": False}
    first, again, other = (buildings.make(seed, 1, **plain).scene for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.points, again.points)
    assert first.points.shape != other.points.shape
    assert first.points[:, 2].max() < 3.3


def test_what_cannot_be_built_is_refused(buildings):
    with pytest.raises(InputError, match="1 to 20 storeys"):
        buildings.make(0, 0)
    with pytest.raises(InputError, match="oriented"):
        Buildings(Rooms("val"))
