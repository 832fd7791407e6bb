import numpy as np
import pytest

from sparse_cmr3d.io import e57
from sparse_cmr3d.io.read import read_scan

pye57 = pytest.importorskip("pye57")
libe57 = pye57.libe57

POINTS = np.array([[1.0, 2, 3], [4, 5, 6], [-7, 8, 9]])
CARTESIAN = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T, strict=True))


def write(path, *scans):
    """Each scan is its fields, and its pose as nested dicts, whose order the file keeps."""
    with pye57.E57(str(path), "w") as file:
        image = file.image_file

        def node(value):
            if not isinstance(value, dict):
                return libe57.FloatNode(image, float(value))
            parent = libe57.StructureNode(image)
            for name, child in value.items():
                parent.set(name, node(child))
            return parent

        for fields, others in scans:
            scan = node(others)
            points = libe57.CompressedVectorNode(
                image, node(dict.fromkeys(fields, 0)), libe57.VectorNode(image, True)
            )
            scan.set("points", points)
            file.data3d.append(scan)
            columns, buffers = np.array([*fields.values()], float), libe57.VectorSourceDestBuffer()
            for name, column in zip(fields, columns, strict=True):
                buffers.append(
                    libe57.SourceDestBuffer(image, name, column, len(column), True, True)
                )
            writer = points.writer(buffers)
            writer.write(columns.shape[1])
            writer.close()
    return read_scan(path)


@pytest.mark.parametrize("order", ["wxyz", "xyzw"])
def test_every_scan_is_in_its_pose_whose_fields_are_read_by_name(tmp_path, monkeypatch, order):
    monkeypatch.setattr(e57, "CHUNK", 2)
    quarter_turn = {name: 0.5**0.5 * (name in "wz") for name in order}
    shift = {"z": 1, "y": 0, "x": 10}
    scan = write(
        tmp_path / "a.e57",
        (CARTESIAN, {}),
        (CARTESIAN, {"pose": {"rotation": quarter_turn, "translation": shift}}),
        (CARTESIAN, {"pose": {"rotation": dict.fromkeys(order, 0), "translation": shift}}),
    )
    x, y, z = POINTS.T
    expected = np.vstack([POINTS, np.c_[10 - y, x, z + 1], np.c_[x + 10, y, z + 1]])
    np.testing.assert_allclose(scan.points, expected, atol=1e-9)
    assert scan.scale == (1, 1, 1)


def test_spherical_points_without_the_invalid_ones(tmp_path):
    fields = {
        "sphericalRange": [2, 9, 4],
        "sphericalAzimuth": [np.pi / 2, 0, 0],
        "sphericalElevation": [0, 0, np.pi / 6],
        "sphericalInvalidState": [0, 1, 0],
    }
    scan = write(tmp_path / "a.e57", (fields, {}))
    np.testing.assert_allclose(scan.points, [[0, 2, 0], [12**0.5, 0, 2]], atol=1e-9)
    assert scan.kept.tolist() == [True, False, True]


@pytest.mark.parametrize("top", [1, 255, 1023, 65535])
def test_colours_are_scaled_by_their_limits(tmp_path, top):
    colors = {name: np.array([0, 0.2, 1]) * top for name in ("colorRed", "colorGreen", "colorBlue")}
    scan = write(
        tmp_path / "a.e57", (CARTESIAN | colors, {"colorLimits": {"colorRedMaximum": top}})
    )
    assert scan.colors[:, 0].tolist() == [0, 51, 255]
