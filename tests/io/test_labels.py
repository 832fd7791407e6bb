import json

import numpy as np
import pytest
from scan_support import TO_UP
from scipy.spatial.transform import Rotation

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.labels import read_record, write_detections, written_for
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame

CLASSES = ("chaise à bras", "=<script>")
FOUND = Detections(
    np.array([[1.2, 0.4, 0.45, 0.6, 1.1, 0.9, np.pi / 6], [-2, 1, 1, 1, 2, 3, 0]], np.float32),
    np.array([0.97, 0.3], np.float32),
    np.array([[0.9, 0.07], [0.1, 0.2]], np.float32),
    CLASSES,
)
CHAIR = {"label": "chair", "center": [1, 2, 3], "size": [1, 1, 1]}


@pytest.mark.parametrize("tilt", [0, 0.3])
@pytest.mark.parametrize("up", TO_UP)
def test_a_written_box_means_what_the_docs_say(tmp_path, up, tilt):
    axis = TO_UP[up][:, 2].astype(float)
    lean = Rotation.from_rotvec(tilt * np.cross(axis, [0.6, 0.48, 0.64]))
    frame = Frame(up, "mm", (5e8, -3e5, 7), 0.4, tuple(lean.apply(axis)) if tilt else None)
    write_detections(tmp_path / "a.json", FOUND, points=9, frame=frame)
    box = json.loads((tmp_path / "a.json").read_text("utf-8"))["objects"][0]

    sides = np.vstack([np.eye(3)[axis == 0], axis]) * np.array(box["size"])[:, None]
    sides = (lean * Rotation.from_rotvec(axis * box["yaw"])).apply(sides)
    by_hand = box["center"] + (np.indices((2, 2, 2)).reshape(3, 8).T - 0.5) @ sides
    distances = np.linalg.norm(by_hand[:, None] - frame.to_file(corners(FOUND.boxes)[0]), axis=2)
    assert distances.min(0).max() < 0.1
    again = read_record(tmp_path / "a.json").detections(CLASSES, frame)
    np.testing.assert_allclose(again.boxes, FOUND.boxes, atol=1e-4)
    assert again.labels.tolist() == [0, 1]


def test_a_full_record_comes_back_exactly(tmp_path):
    write_detections(tmp_path / "a.json", FOUND, points=9, frame=None, full=True, threshold=0.5)
    again = read_record(tmp_path / "a.json").detections(CLASSES, None)
    for field in "boxes", "objectness", "class_scores":
        np.testing.assert_array_equal(getattr(again, field), getattr(FOUND, field))
    assert read_record(tmp_path / "a.json").content["counts"] == {CLASSES[0]: 1}


def test_an_edit_is_noticed(tmp_path):
    path = tmp_path / "a.json"
    write_detections(path, FOUND, points=9, frame=None, scan="a.ply")
    assert written_for(path) == "a.ply"
    path.write_bytes(path.read_bytes().replace(b"0.45", b"0.46"))
    assert written_for(path) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_need_three_keys_in_any_encoding(tmp_path, encoding):
    objects = [CHAIR | {"label": " cafe\N{COMBINING ACUTE ACCENT} ", "note": "mine"}]
    text = json.dumps({"objects": objects}, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    record = read_record(tmp_path / "a.json")
    assert (record.names, record.boxes.tolist()) == (("café",), [[1, 2, 3, 1, 1, 1, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([CHAIR], 'expected {"objects"'),
        ({"objects": [CHAIR, 3]}, 'object 2: needs a "label"'),
        ({"objects": [CHAIR | {"size": [1, 1]}]}, r'object 1 \(chair\): "size" must be three'),
        ({"objects": [CHAIR | {"center": [np.nan, 1, 1]}]}, '"center" must be three finite'),
        ({"objects": [CHAIR | {"yaw": "30"}]}, '"yaw" must be a number'),
        ({"objects": [CHAIR | {"Yaw": 1}]}, 'write "Yaw" as "yaw"'),
        ({"objects": [CHAIR | {"label": "stool"}]}, r"object 1 \(stool\): unknown label"),
        ({"objects": [], "units": "yards"}, "units is 'yards': choose from"),
        ({"objects": [], "up": "y"}, "its boxes have y up"),
    ],
)
def test_a_bad_file_names_the_object_and_the_cause(tmp_path, content, message):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"a.json: .*{message}"):
        read_record(tmp_path / "a.json").detections(["chair"], None)
