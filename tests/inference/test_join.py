import numpy as np
import pytest
from building_support import detections, room, scan

from sparse_cmr3d.inference.tiles import join
from sparse_cmr3d.scans.tiles import Tile, cut, within
from sparse_cmr3d.structures.boxes import turned

CLASSES = "a", "b", "c"
HALL = scan(room(0, 0, 24, 13.5, ceiling=False))


def at_origin(core):
    return Tile(np.arange(0), np.zeros(3, np.float32), np.array(core), np.array(core))


def sightings(tile, boxes, rng):
    """What a tile holds of each box, a little off, as a network would give it."""
    seen = []
    for box in boxes:
        long = 3 + np.argmax(box[3:5])
        steps = np.linspace(-0.5, 0.5, 200) * box[long]
        line = box[:3] + turned(steps[:, None] * np.eye(3)[long - 3], box[6])
        if (inside := within(line, tile.bounds)).sum() > 10:
            part = np.r_[line[inside].mean(0) - tile.offset, box[3:]]
            part[long] = np.ptp(steps[inside])
            seen.append(part + rng.normal(0, 0.005, 7))
    return detections(seen, scores=rng.uniform(0.6, 1, len(seen)))


def through_tiles(boxes, voxel):
    tiles, rng = cut(HALL, voxel), np.random.default_rng(0)
    found = join(tiles, [sightings(tile, np.array(boxes), rng) for tile in tiles], CLASSES).boxes
    return found[np.argsort(found[:, 0].round(1) + found[:, 1] / 100)]


@pytest.mark.parametrize("voxel", [None, 0.04])
def test_each_object_of_a_floor_is_counted_once(voxel):
    spots = np.mgrid[1:23:0.8, 1:13:0.8].reshape(2, -1).T  # some stand on every seam
    seats = np.array([[x, y, 0.4, 0.5, 0.6, 0.8, 0] for x, y in spots])
    np.testing.assert_allclose(through_tiles(seats, voxel), seats, atol=0.04)


@pytest.mark.parametrize("voxel", [None, 0.04])
@pytest.mark.parametrize(
    "box",
    [
        (8.5, 2, 0.9, 6, 0.6, 0.2, 0),
        (12, 6.7, 0.9, 20, 0.6, 0.2, 0),  # along one seam and across the others
        (8, 7, 1.3, 0.12, 10, 2.4, 0),  # a curtain that faces +x
        (12, 7, 0.9, 11, 0.7, 0.2, 0.6),
    ],
)
def test_a_long_object_across_seams_is_one(voxel, box):
    np.testing.assert_allclose(through_tiles([box], voxel), [box], atol=0.1)


def test_long_objects_end_to_end_or_side_by_side_stay_apart():
    counters = [(x, y, 0.9, 7.9, 0.6, 0.2, 0) for x in (6, 14) for y in (2, 2.7)]
    np.testing.assert_allclose(through_tiles(counters, None), counters, atol=0.1)


def test_two_sightings_of_a_thin_object_on_a_seam_are_one():
    tiles = [at_origin([[-9, -9], [0, 9]]), at_origin([[0, -9], [9, 9]])]
    # Each tile places the picture in the other's core.
    seen = [detections([x, 0, 1, 0.03, 1, 1, 0], 0, s) for x, s in ((0.02, 0.8), (-0.02, 0.9))]
    assert join(tiles, seen, CLASSES).objectness == pytest.approx([0.9])
    assert len(join(tiles, [seen[0], detections([])], CLASSES)) == 0


def test_an_object_found_as_two_classes_is_counted_once():
    desk, chair_under_it = [0, 0, 0.4, 1.6, 0.8, 0.8, 0], [0, 0, 0.4, 0.6, 0.6, 0.8, 0]
    found = detections([np.add(desk, 0.03), desk, chair_under_it], [0, 1, 2], [0.9, 0.95, 0.8])
    assert join([at_origin([[-9, -9], [9, 9]])], [found], CLASSES).counts() == {"b": 1, "c": 1}


def test_objects_above_each_other_are_on_their_own_storeys():
    tiles = cut(scan(room(), room(floor=3)), 0.04)
    found = join(tiles, [detections([0, 0, 0.4, 1, 1, 0.8, 0])] * 2, CLASSES)
    assert found.boxes[:, 2] == pytest.approx([0.4, 3.4], abs=0.04)


def test_nothing_found_is_nothing_joined():
    assert len(join([], [], CLASSES)) == 0
    assert len(join(cut(HALL), [detections([])] * len(cut(HALL)), CLASSES)) == 0
