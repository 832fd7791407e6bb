import numpy as np
import pytest
import torch
import trimesh
from scan_support import FURNITURE, TO_UP, in_order, lump_detector, room, save_ply, turn

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.tiles import join
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.scans.tiles import Tile, cut
from sparse_cmr3d.structures.detections import Detections


def assert_boxes(boxes, expected):
    np.testing.assert_allclose(in_order(boxes), in_order(expected), atol=0.05)


@pytest.mark.parametrize(
    ("up", "scale", "degrees", "shift"),
    [("z", 1, 0, 0), ("y", 1, 0, 0), ("z", 1000, 0, 0), ("z", 1, 35, 5e6), ("-x", 100, -20, 999)],
)
def test_objects_come_back_in_the_scans_own_frame(up, scale, degrees, shift):
    rotation = TO_UP[up] @ turn(degrees)
    found = lump_detector()(room() @ rotation.T * scale + shift)
    assert found.counts() == {"seat": 3, "table": 1}
    center, size, yaw = np.hsplit(found.boxes, (3, 6))
    undone = [(center - shift) @ rotation / scale, size / scale, yaw - np.radians(degrees)]
    assert_boxes(np.hstack(undone), FURNITURE)
    extents = np.ptp((found.corners() - shift) @ rotation, axis=1)
    np.testing.assert_allclose(extents, size, atol=0.02 * scale)


def test_a_path_an_array_and_a_tensor_agree(tmp_path):
    points, detector = room(), lump_detector()
    expected = detector(np.vstack([points, [np.nan, 0, 0]]))
    assert expected.points == len(points)
    path = save_ply(tmp_path / "a.ply", points)
    for scan in path, str(path), torch.tensor(points, requires_grad=True):
        np.testing.assert_array_equal(detector(scan).boxes, expected.boxes)


def test_sorted_points_dense_by_the_scanner_give_the_same_objects():
    points = room(density=3000)
    distance = np.linalg.norm(points - np.array([4, 3, 1]), axis=1)
    points = points[np.random.default_rng(0).random(len(points)) < distance**-2]
    assert_boxes(lump_detector()(points[points[:, 0].argsort()]).boxes, FURNITURE)


def test_reflections_under_the_floor_do_not_lift_the_heights():
    points = room()
    mirrored = points[(points[:, 0] < 0.1) & (points[:, 2] > 0.4)][:500] * [1, 1, -1]
    assert_boxes(lump_detector()(np.vstack([points, mirrored])).boxes, FURNITURE)


def test_a_cad_model_is_searched_on_its_surfaces(tmp_path):
    shell = trimesh.creation.box(bounds=[[0, 0, 0], [5, 4, 2.5]])
    parts = [trimesh.creation.box(box[3:6]).apply_translation(box[:3]) for box in FURNITURE]
    trimesh.util.concatenate([shell, *parts]).export(tmp_path / "a.obj")
    levelled = prepare(tmp_path / "a.obj")
    assert (levelled.read, levelled.frame.up, levelled.frame.units) == (40, "z", "m")
    points = levelled.frame.to_file(levelled.points)
    on_table = (np.abs(points - [1.6, 1.3, 0.75]) < [0.8, 0.4, 0.01]).all(1)
    assert on_table.mean() == pytest.approx(1.28 / (85 + 6.16 + 4.96), rel=0.3)


def test_the_threshold_is_checked_and_applied():
    assert len(lump_detector()(room(), threshold=0.995)) == 0
    assert len(lump_detector()(room(), threshold=0.001)) == 5
    for flags in {"threshold": 95}, {"up": "w"}, {"units": "km"}:
        with pytest.raises(InputError, match=next(iter(flags))):
            lump_detector()(room(), **flags)


@pytest.mark.parametrize("points", [np.zeros((0, 3)), np.zeros((9, 2)), np.zeros(9), [["a"] * 3]])
def test_what_is_not_points_is_refused(points):
    with pytest.raises(InputError, match="the array"):
        lump_detector()(points)


def test_each_object_of_a_whole_floor_is_counted_once():
    # 1.5 m apart, so that some stand on every seam between tiles.
    centers = np.mgrid[1.5:19:1.5, 1.5:13:1.5].reshape(2, -1).T
    seats = np.array([[x, y, 0.225, 0.5, 0.6, 0.45, 0] for x, y in centers])
    points = room((19.5, 13.5, 2.6), seats)
    assert len(cut(prepare(points).points)) == 15
    found = lump_detector()(points)
    assert found.counts() == {"seat": len(seats)}
    distances = np.abs(found.boxes[:, None] - seats).max(2)
    assert distances.min(0).max() < 0.06


def test_rooms_far_apart_are_each_one_tile():
    points = np.vstack([room(seed=n) + np.array([30 * n, 9 * n, 0]) for n in range(3)])
    assert len(cut(prepare(points).points)) == 3
    assert lump_detector()(points).counts() == {"seat": 9, "table": 3}


def test_a_small_room_among_large_ones_keeps_its_density():
    small = room((2, 2, 2.5), FURNITURE[:0], 8000)
    large = [room((9, 9, 2.5), density=1500, seed=n) + np.eye(3)[0] * 10 * n for n in (1, 2, 3)]
    tiles = cut(prepare(np.vstack([small, *large])).points)
    assert len(tiles) == 4
    assert all(40_000 < len(tile.rows) < 200_000 for tile in tiles)


def test_points_on_a_coarse_grid_are_not_cut_between_its_rows():
    assert len(cut(room((19.5, 13.5, 2.6), density=50).round(1))) == 15


def test_two_sightings_of_a_thin_object_on_a_seam_are_one():
    cores = np.array([[[-9, -9], [0, 9]], [[0, -9], [9, 9]]])
    tiles = [Tile(None, np.zeros(3, np.float32), core, core) for core in cores]
    # Each tile places the picture in the other's core.
    sightings = [
        Detections(np.float32([[x, 0, 1, 0.03, 1, 1, 0]]), np.float32([s]), np.ones((1, 1)), ("a",))
        for x, s in ((0.02, 0.8), (-0.02, 0.9))
    ]
    assert join(tiles, sightings, ("a",)).objectness == pytest.approx([0.9])
    assert len(join(tiles, [sightings[0], sightings[1].select([False])], ("a",))) == 0


def test_an_object_found_as_two_classes_is_counted_once():
    everywhere = np.array([[-9, -9], [9, 9]])
    tile, classes = Tile(None, np.zeros(3, np.float32), everywhere, everywhere), tuple("abc")
    desk, chair_under_it = [0, 0, 0.4, 1.6, 0.8, 0.8, 0], [0, 0, 0.4, 0.6, 0.6, 0.8, 0]
    boxes = np.float32([np.add(desk, 0.03), desk, chair_under_it])
    found = Detections(boxes, np.float32([0.9, 0.95, 0.8]), np.eye(3), classes)
    assert join([tile], [found], classes).counts() == {"b": 1, "c": 1}


def test_a_thin_object_is_counted_once_and_the_one_beside_it_is_kept():
    places = [(0, 0), (0, 0.02), (0, -0.03), (0.6, 0)]
    boxes = np.array([[x, y, 1.5, 0.5, 0.01, 0.4, 0] for x, y in places], "f4")
    objectness = np.array([0.9, 0.8, 0.7, 0.6], "f4")
    found = Detections(boxes, objectness, objectness[:, None], ("picture",))
    everywhere = np.array([[-np.inf] * 2, [np.inf] * 2])
    tile = Tile(np.arange(0), np.zeros(3, "f4"), everywhere, everywhere)
    np.testing.assert_array_equal(join([tile], [found], found.classes).boxes, boxes[[0, 3]])
