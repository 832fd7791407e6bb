import numpy as np
from scan_support import save_ply

from sparse_cmr3d import Detector, box_iou
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.io.labels import read_record
from sparse_cmr3d.model_file import PRETRAINED


def test_the_built_in_model_finds_most_of_an_unseen_rooms_furniture(tmp_path):
    assert PRETRAINED.stat().st_size <= 16_000_000
    rooms, detector = Rooms("val"), Detector.pretrained("cpu")
    assert detector.classes == rooms.classes
    scene = next(scene for scene in map(rooms.__getitem__, range(20)) if len(scene.boxes) >= 10)

    found = detector(scene.points)
    right = (box_iou(found.boxes, scene.boxes.astype(float)) > 0.25) & (
        found.labels[:, None] == scene.labels
    )
    assert right.any(0).mean() > 0.6, "objects are missed"
    assert right.any(1).mean() > 0.6, "objects are invented"

    scan = save_ply(tmp_path / "room.ply", scene.points)
    assert run_tool("detect", [str(scan), "--out", str(tmp_path / "out"), "--device", "cpu"]) == 0
    record = read_record(tmp_path / "out/room.json")
    assert record.content["counts"] == found.counts()
    np.testing.assert_allclose(record.boxes, found.boxes, atol=1e-4)
