import math

import numpy as np
import pytest
from scan_support import save_ply

from sparse_cmr3d import Detector, box_iou
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.io.labels import read_record
from sparse_cmr3d.model_file import PRETRAINED


def test_the_command_and_the_call_find_the_same(tmp_path):
    assert PRETRAINED.stat().st_size <= 25_000_000
    scene = Rooms("val")[0]
    found = Detector.pretrained("cpu")(scene.points)
    scan = save_ply(tmp_path / "room.ply", scene.points)
    assert run_tool("detect", [str(scan), "--out", str(tmp_path / "out"), "--device", "cpu"]) == 0
    record = read_record(tmp_path / "out/room.json")
    assert record.content["counts"] == found.counts()
    np.testing.assert_allclose(record.boxes, found.boxes, atol=1e-4)


@pytest.fixture(scope="module")
def rooms():
    """Each scene, what was found in it, and the (found, true) pairs."""
    detector, results = Detector.pretrained("cpu"), []
    for scene in Rooms("val", val_rooms=12, classes="all", oriented=True):
        found = detector(np.c_[scene.points, scene.colors], up="z", units="m")
        same = found.labels[:, None] == scene.labels
        results.append(
            (scene, found, np.argwhere(same & (box_iou(found.boxes, scene.boxes) > 0.25)))
        )
    return results


def test_most_of_the_furniture_of_unseen_rooms_is_found_and_little_else(rooms):
    right, listed, true = np.sum([(len(p), len(f), len(s.boxes)) for s, f, p in rooms], 0)
    assert right > 0.6 * true and right > 0.75 * listed


def test_seats_and_beds_face_the_way_that_they_do(rooms):
    errors = [
        abs(math.remainder(found.boxes[ours, 6] - scene.boxes[true, 6], math.tau))
        for scene, found, pairs in rooms
        for ours, true in pairs
        if found[ours].label in ("chair", "sofa", "bed", "toilet")
    ]
    assert len(errors) > 20 and np.mean(np.degrees(errors) < 15) > 0.8


def test_an_objects_points_are_mostly_its_own(rooms):
    masks = [
        (found.instances == ours, scene.instances == true)
        for scene, found, pairs in rooms
        for ours, true in pairs
    ]
    assert np.mean([(a & b).sum() / (a | b).sum() for a, b in masks]) > 0.7


def test_the_order_of_the_points_and_a_mirror_change_no_count(rooms):
    detector = Detector.pretrained("cpu")
    for scene, found, _ in rooms[:4]:
        changed = np.c_[scene.points * [-1, 1, 1], scene.colors][::-1]
        assert detector(changed, up="z", units="m").counts() == found.counts()
