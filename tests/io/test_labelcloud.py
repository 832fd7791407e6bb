import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io import labelcloud
from sparse_cmr3d.io.labels import edited, read_record
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.frame import UPS, Frame

FORMS = "centroid_abs", "centroid_rel", "vertices"
SIGNS = [(x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (-1, 1), (1, 1), (1, -1))]


def vertices(center, size, degrees):
    """labelCloud turns a box about x, then y, then z."""
    return center + Rotation.from_euler("xyz", degrees, True).apply(np.multiply(SIGNS, size) / 2)


def entry(form, degrees, center=(1, 2, 3), size=(0.6, 1.1, 0.9)):
    if form == "vertices":
        return {"name": "cart", "vertices": vertices(center, size, degrees).round(8).tolist()}
    if form == "centroid_rel":
        degrees = np.radians((np.array(degrees) + 180) % 360 - 180).round(8).tolist()
    return {
        "name": "cart",
        "centroid": dict(zip("xyz", center, strict=True)),
        "dimensions": dict(zip(("length", "width", "height"), size, strict=True)),
        "rotations": dict(zip("xyz", degrees, strict=True)),
    }


def read(folder, *objects):
    content = {"folder": "pointclouds", "filename": "a.ply", "path": "a.ply", "objects": objects}
    (folder / "a.json").write_text(json.dumps(content, indent="\t"))
    return read_record(folder / "a.json")


def assert_same_corners(box, frame, expected):
    ours = frame.to_file(corners(frame.boxes_to_model(np.array([box])))[0])
    assert np.linalg.norm(ours[:, None] - expected, axis=2).min(0).max() < 1e-6


@pytest.mark.parametrize("degrees", [0, 2.5, 30, 90, 235.3])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_read(tmp_path, form, degrees):
    record = read(tmp_path, entry(form, (0, 0, degrees)))
    yaw = np.radians((degrees + 180) % 360 - 180)
    assert record.names == ("cart",)
    assert record.boxes[0] == pytest.approx([1, 2, 3, 0.6, 1.1, 0.9, yaw], abs=1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("up", "degrees"), [("y", (0, 30, 0)), ("-y", (0, 0, 0)), ("x", (40, 0, 0)), ("-z", (0, 0, 20))]
)
def test_a_box_stands_on_the_scans_floor(tmp_path, form, up, degrees):
    frame = Frame(up, "cm", (5, 6, 7), 0.3)
    (box,) = read(tmp_path, entry(form, degrees)).on(frame).boxes
    assert_same_corners(box, frame, vertices((1, 2, 3), (0.6, 1.1, 0.9), degrees))


def test_a_box_that_leans_becomes_the_upright_one_round_it(tmp_path):
    (box,) = read(tmp_path, entry("centroid_abs", (20, 0, 0))).boxes
    assert box[3:6] == pytest.approx(np.ptp(vertices(0, (0.6, 1.1, 0.9), (20, 0, 0)), axis=0))


def test_small_angles_are_not_guessed(tmp_path):
    unclear = entry("centroid_abs", (0, 0, 1.234))
    with pytest.raises(InputError, match="could be degrees or radians"):
        read(tmp_path, unclear)
    for form, yaw in ("centroid_rel", 1.234), ("centroid_abs", np.radians(1.234)):
        (tmp_path / "_classes.json").write_text(json.dumps({"format": form}))
        assert read(tmp_path, unclear).boxes[0, 6] == pytest.approx(yaw)


def test_corners_in_another_order_are_refused(tmp_path):
    box = entry("vertices", (0, 0, 30))
    box["vertices"][:2] = box["vertices"][1::-1]
    with pytest.raises(InputError, match=r'object 1 \(cart\): "vertices"'):
        read(tmp_path, box)


@pytest.mark.parametrize("yaw", [0, 0.5, np.pi / 2, -2])
@pytest.mark.parametrize("up", UPS)
def test_what_is_written_means_the_same_box(tmp_path, up, yaw):
    frame = Frame(up, "m", (5, 6, 7), 0.3, tuple(np.add(UPS[up], 0.1 * (yaw < 0))))
    ours = {"objects": [{"label": "cart", "center": [1, 2, 3], "size": [4, 5, 6], "yaw": yaw}]}
    (written,) = labelcloud.from_ours(ours, frame, tmp_path / "a.ply")["objects"]
    parts = (list(written[key].values()) for key in ("centroid", "dimensions", "rotations"))
    assert_same_corners([1, 2, 3, 4, 5, 6, yaw], frame, vertices(*parts))


@pytest.mark.parametrize("form", FORMS)
def test_an_edited_file_keeps_its_form(tmp_path, form):
    leaning = entry(form, (20, 0, 30)) | {"note": "mine"}
    record = read(tmp_path, leaning, entry(form, (0, 0, 30)))
    new = {"label": "box", "center": [0, 0, 1], "size": [1, 2, 3], "yaw": 0.0123}
    changes = {0: {"label": "pallet"}, 1: {"center": [7, 8, 9]}, 5: new}
    record.path.write_bytes(edited(record, changes, Frame()))
    again = read_record(record.path)
    assert (again.form, again.entries[0]) == (form, leaning | {"name": "pallet"})
    expected = [[7, 8, 9, 0.6, 1.1, 0.9, np.pi / 6], [0, 0, 1, 1, 2, 3, 0.0123]]
    np.testing.assert_allclose(again.boxes[1:], expected, atol=1e-6)
