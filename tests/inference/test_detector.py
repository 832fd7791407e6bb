import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import torch
import trimesh
from scan_support import FURNITURE, TO_UP, in_order, lump_detector, room, save_ply, turn
from scipy.spatial import KDTree
from training_support import TINY

from sparse_cmr3d import Detector
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference import reading
from sparse_cmr3d.io.depth import DepthImage
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.scans.level import prepare

GIVEN = {"up": "z", "units": "m"}


@cache
def untrained():
    """Its samples differ in length."""
    torch.manual_seed(0)
    config = compose(
        "model=dense", "backbone=sparse", "input.voxel=0.04", "backbone.widths=[8,8,8,8]"
    )
    model = ModelFile.create(config, "ab", [[1.0] * 3] * 2, oriented=True)
    torch.nn.init.normal_(model.network.head.classes.weight, std=3)  # or all boxes would tie
    torch.nn.init.zeros_(model.network.head.classes.bias)
    return Detector(model, "cpu")


def rooms(count):
    return [room((3 + n / 2, 3, 2.5), FURNITURE[:1], 100 + 40 * n, seed=n) for n in range(count)]


def find_everything(detector, points):
    return detector(points, 0.0, **GIVEN)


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


def test_the_score_shown_is_the_score_cut(monkeypatch):
    detector = lump_detector()
    lumps = detector.predictor

    def ranking_low(samples):
        points, (boxes,) = lumps(samples)
        return points, [boxes._replace(class_scores=boxes.class_scores / 5)]

    monkeypatch.setattr(detector, "predictor", ranking_low)
    found = detector(room(), 0.9, "z", "m")
    assert found.scores == pytest.approx([0.99] * 4)
    assert found.class_scores.max() == pytest.approx(0.198)
    assert {entry["score"] for entry in found.to_dict()["objects"]} == {0.99}
    assert found.levelled.scores == pytest.approx(found.scores)
    assert len(detector(room(), 0.995, **GIVEN)) == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"threshold": 95}, "threshold"),
        ({"up": "w"}, "up"),
        ({"units": "km"}, "units"),
        ({"classes": ["seats"]}, "did you mean seat"),
    ],
)
def test_a_wrong_argument_is_named(flags, message):
    with pytest.raises(InputError, match=message):
        lump_detector()(room(), **flags)


@pytest.mark.parametrize(
    "points", [np.zeros((0, 3)), np.zeros((9, 2)), np.zeros(9), [["a"] * 3], [[1, 2, 3], [4]]]
)
def test_what_is_not_points_is_refused(points):
    with pytest.raises(InputError, match=r"^the array: "):
        lump_detector()(points)


def test_units_can_be_a_number():
    found = lump_detector()(room() / 0.27, up="z", units=0.27)
    assert (found.frame.scale, found.to_dict()["units"]) == (0.27, 0.27)
    assert_boxes(found.boxes * ([0.27] * 6 + [1]), FURNITURE)


def test_each_row_of_the_input_has_its_object():
    points = room()
    rows = np.vstack([[np.nan] * 3, points @ TO_UP["y"].T * 100])
    found = lump_detector()(rows, up="y", units="cm", classes="Seat")
    assert (found.counts(), found.instances.shape) == ({"seat": 3}, (len(rows),))
    assert found.instances[0] == -1
    for box in FURNITURE:
        on_it = (np.abs(points - box[:3]) < box[3:6] / 2 + 0.01).all(1) & (points[:, 2] > 0.1)
        there = np.linalg.norm(found.boxes[:, :3] - TO_UP["y"] @ box[:3] * 100, axis=1) < 10
        assert set(found.instances[1:][on_it]) == (set(found.ids[there]) or {-1})
    np.testing.assert_array_equal(found[1:].instances, (found.instances - 1).clip(min=-1))


def test_a_result_prints_iterates_indexes_and_pickles():
    found = lump_detector()(room(), **GIVEN)
    title, header, *lines = str(found).splitlines()
    assert (title, header.split()[:3]) == ("4 objects: 3 seat, 1 table", ["id", "class", "score"])
    (table,) = found["table"]
    assert table.center + table.size == pytest.approx(FURNITURE[0, :6], abs=0.05)
    assert sum(f"{table.size[0]:.2f}" in line for line in lines if "table" in line) == 1
    assert [each.id for each in found] == [0, 1, 2, 3]
    assert found[-1] == list(found)[3]
    assert found[found.boxes[:, 5] < 0.6].counts() == {"seat": 3}
    assert str(found[:0]) == "0 objects"
    with pytest.raises(IndexError):
        found[4]

    copy = pickle.loads(pickle.dumps(found))
    assert json.loads(json.dumps(copy.to_dict())) == found.to_dict()
    assert found.to_dict()["objects"][2].keys() == found[2]._asdict().keys()
    np.testing.assert_array_equal(copy.instances, found.instances)


def test_a_depth_image_is_a_scan():
    # A level camera, 1.2 m up, sees the floor, and a board of 0.6 by 0.5 m that stands 3 m away.
    v, u = np.indices((240, 320)) - np.array([120, 160])[:, None, None]
    depth = np.where(v > 50, 1.2 * 200 / v.clip(min=1), 0)
    board = (abs(u) <= 20) & (v >= 47) & (v < 80)
    depth[board] = 3
    pose = np.array([[1, 0, 0, 5], [0, 0, 1, 0], [0, -1, 0, 1.2], [0, 0, 0, 1]])
    found = lump_detector()(DepthImage(depth, (200, 200, 160, 120), pose), **GIVEN)
    assert found.boxes[:, :3] == pytest.approx(np.array([[5, 3, 0.25]]), abs=0.05)
    assert (found.instances.reshape(depth.shape)[board] == 0).mean() > 0.8


def test_a_list_gives_a_list_and_a_stream_goes_on_past_a_bad_scan(tmp_path):
    detector, scans = lump_detector(), [room(furniture=FURNITURE[:n]) for n in (1, 2, 3)]
    path = save_ply(tmp_path / "a.ply", scans[1])
    mixed = [scans[0], path, torch.tensor(scans[2])]
    assert [len(found) for found in detector(mixed, **GIVEN)] == [1, 2, 3]
    assert [len(found) for found in detector(tmp_path.glob("*.ply"), **GIVEN)] == [2]
    assert (detector([]), len(detector(scans[0].tolist(), **GIVEN))) == ([], 1)

    first, error, last = detector.stream([scans[0], np.zeros((5, 2)), path], **GIVEN)
    assert (len(first), len(last)) == (1, 2)
    assert str(error).startswith("the array at index 1: ")
    with pytest.raises(InputError, match=r"absent\.ply: no such file"):
        detector([path, tmp_path / "absent.ply"], **GIVEN)


def test_a_large_scan_is_read_alone(monkeypatch):
    started = []
    monkeypatch.setattr(reading.Reader, "__call__", lambda _, __, place, ___: started.append(place))
    monkeypatch.setattr(reading, "AHEAD", 100)
    sources = [np.zeros(size, np.uint8) for size in (10, 200, 10)]
    for place, future in enumerate(reading.Reader(None).ahead(sources, 2)):
        future.result()
        assert max(started) == place


def assert_same(results, expected, tolerance=0):
    assert min(map(len, expected)) > 0
    for found, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(found.boxes, wanted.boxes, rtol=0, atol=tolerance)


def test_a_result_does_not_depend_on_its_batch_or_on_padding(monkeypatch):
    detector, scans = untrained(), [*rooms(3), room((15, 3, 2.5), density=60)]
    expected = [find_everything(detector, scan) for scan in scans]
    monkeypatch.setattr(detector, "batch_size", 3)
    monkeypatch.setattr(detector.predictor, "rounds_lengths", True)
    assert_same(find_everything(detector, scans), expected, 1e-3)


def test_each_tile_of_a_floor_casts_its_votes_where_it_lies(monkeypatch):
    monkeypatch.setattr(untrained(), "batch_size", 2)
    small, floor = find_everything(untrained(), [rooms(1)[0], room((15, 3, 2.5), density=60)])
    assert (len(small.search.votes), len(floor.search.votes)) == (1, 2)
    votes, points = np.concatenate(floor.search.votes), floor.search.scan.points
    assert KDTree(votes[:, :3]).query(points)[0].max() < 0.14
    assert KDTree(points).query(votes[:, :3])[0].max() < 0.14
    assert len(np.unique(votes[:, :3].round(2), axis=0)) == len(votes)
    assert np.abs(votes[:, 3:6] - votes[:, :3]).max() < 2


def test_threads_can_share_a_detector():
    detector, scans = untrained(), rooms(4)
    expected = [find_everything(detector, scan) for scan in scans]
    with ThreadPoolExecutor(4) as threads:
        assert_same(threads.map(find_everything, [detector] * 8, scans * 2), expected * 2)


def test_a_pools_workers_can_use_their_parents_detector():
    detector, scans = untrained(), rooms(2)
    expected = [find_everything(detector, scan) for scan in scans]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.starmap_async(find_everything, [(detector, scan) for scan in scans])
        assert_same(results.get(120), expected)


@pytest.mark.parametrize("count", [300, 5000])
def test_a_network_that_draws_points_runs_on_a_sparse_scan(count):
    config = compose(*TINY, "input.points=6000")
    detector = Detector(ModelFile.create(config, "ab", [[1.5] * 3] * 2), "cpu")
    found = find_everything(detector, room()[:count])
    assert found.points == count
    assert len(found) > 0
    assert np.abs(found.boxes[:, :3] - [2.5, 2, 1.25]).max() < 4


def test_a_result_says_which_classes_it_holds():
    seats = lump_detector()(room(), **GIVEN)["seat"]
    assert ("Seat" in seats, "table" in seats, seats[1] in seats) == (True, False, True)


def test_a_depth_images_units_are_not_applied_twice():
    with pytest.raises(InputError, match="to DepthImage"):
        lump_detector()(DepthImage(np.full((8, 8), 900), (8, 8, 4, 4)), units="mm")
