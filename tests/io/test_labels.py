import json

import numpy as np
import pytest
from scan_support import TO_UP, room
from scipy.spatial.transform import Rotation

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.labels import edited, new_record, read_record, write_detections
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame
from sparse_cmr3d.structures.scan import Scan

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


def test_a_box_in_longitude_and_latitude_keeps_its_place(tmp_path):
    frame = Frame(origin=(8.5, 47.4, 400), axis_scales=(75_000, 111_000, 1))
    write_detections(tmp_path / "a.json", FOUND, points=9, frame=frame)
    again = read_record(tmp_path / "a.json").detections(CLASSES, frame)
    np.testing.assert_allclose(again.boxes, FOUND.boxes, atol=1e-4)


def test_a_full_record_comes_back_exactly(tmp_path):
    write_detections(tmp_path / "a.json", FOUND, points=9, frame=None, full=True, threshold=0.5)
    again = read_record(tmp_path / "a.json").detections(CLASSES, None)
    for field in "boxes", "objectness", "class_scores":
        np.testing.assert_array_equal(getattr(again, field), getattr(FOUND, field))
    assert read_record(tmp_path / "a.json").content["counts"] == {CLASSES[0]: 1}


def record_of(folder, content):
    (folder / "a.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_record(folder / "a.json")


def test_a_file_of_format_1_opens(tmp_path):
    record = record_of(
        tmp_path,
        """{"scan": "room.ply", "points": 87951, "up": "y", "units": "mm", "objects": [
        {"label": "chair", "center": [1, 2, 3], "size": [4, 5, 6], "yaw": 6.71234, "score": 0.17}],
        "counts": {"chair": 1}, "checksum": "5d1c0a7e"}""",
    )
    assert (record.up, record.units, record.names, record.ids) == ("y", "mm", ("chair",), (0,))
    assert record.boxes.tolist() == [[1, 2, 3, 4, 5, 6, 6.71234]]


def test_a_threshold_cuts_the_score_where_there_is_no_objectness(tmp_path):
    record = record_of(tmp_path, {"objects": [CHAIR | {"score": 0.3}, CHAIR], "units": 0.27})
    assert (record.has_objectness, record.scores, record.units) == (False, (0.3, None), 0.27)
    assert record.detections(["chair"], None).objectness == pytest.approx([0.3, 1])
    record = record_of(tmp_path, {"objects": [CHAIR | {"score": 0.3, "objectness": 0.8}]})
    assert (record.has_objectness, record.scores) == (True, (0.8,))


def test_slips_in_a_class_name_are_forgiven(tmp_path):
    names = "garbagebin", "Garbage_Bin", " garbage\u00a0bin\u200b", "garbage-bin"
    record = record_of(tmp_path, {"objects": [CHAIR | {"label": name} for name in names]})
    found = record.detections(["chair", "garbage bin"], None)
    assert (found.counts(), found.class_scores.sum()) == ({"garbage bin": 4}, 4)
    with pytest.raises(InputError, match="did you mean chair"):
        record_of(tmp_path, {"objects": [CHAIR | {"label": "chairs"}]}).labels(["bed", "chair"])


def test_a_copied_line_gets_an_id_of_its_own(tmp_path):
    objects = [CHAIR | {"id": 1}, CHAIR | {"id": 1}, CHAIR | {"id": "A7"}, CHAIR | {"id": 0}]
    assert record_of(tmp_path, {"objects": objects}).ids == (1, 2, 3, 0)


def test_an_edit_keeps_all_else(tmp_path):
    first = CHAIR | {"note": "torn", "class_scores": {"chair": 0.9}}
    content = {'by "me"': 1, "objects": [first, CHAIR, CHAIR], "counts": {}, "checksum": "0"}
    new = CHAIR | {"yaw": 1.0}
    changes = {0: {"label": "stool"}, 1: None, 2: {"size": [2, 2, 2]}, 7: new}
    assert json.loads(edited(record_of(tmp_path, content), changes, Frame())) == {
        'by "me"': 1,
        "objects": [
            CHAIR | {"label": "stool", "note": "torn"},
            CHAIR | {"size": [2, 2, 2]},
            new | {"id": 7},
        ],
        "counts": {"chair": 2, "stool": 1},
    }
    frame = Frame("y", "mm")
    record = record_of(tmp_path, edited(new_record(tmp_path, frame), {0: new}, frame).decode())
    assert (record.up, record.units, record.names) == ("y", "mm", ("chair",))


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
        ({"objects": [CHAIR | {"yaw": 90}]}, "looks like degrees: write 1.5708"),
        ({"objects": [CHAIR | {"yaw": -10}]}, "looks like degrees"),
        ({"objects": [CHAIR | {"yaw": 33.7}]}, "looks like degrees"),
        ({"objects": [CHAIR | {"heading": 1}]}, 'has "heading" but no "yaw"'),
        ({"objects": [], "Units": "mm"}, 'write "Units" as "units"'),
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


def test_labels_leave_the_units_to_a_scan_whose_axes_differ(tmp_path):
    points = room() / (1, 1, 0.3048)
    scan = Scan(points, up="z", scale=(1, 1, 0.3048))
    frame = prepare(scan).frame
    write_detections(tmp_path / "a.json", FOUND, points=len(points), frame=frame)
    for record in read_record(tmp_path / "a.json"), new_record(tmp_path / "b.json", frame):
        again = prepare(scan, record.up, record.units)
        assert again.points[:, 2].max() == pytest.approx(2.5, abs=0.05)


def test_a_turn_under_another_name_is_not_read_as_none(tmp_path):
    def read(keys):
        (tmp_path / "a.json").write_text(json.dumps({"objects": [CHAIR | keys]}))
        return read_record(tmp_path / "a.json")

    for key in "Heading", "rotation_z", "rotY", "theta", "yaw_rad", "quaternion":
        with pytest.raises(InputError, match=f'has "{key}" but no "yaw"'):
            read({key: 1})
    assert read({"orientation": "north", "rotten": 1}).boxes[0, 6] == 0
