import numpy as np
import pytest

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import read_scan

rng = np.random.default_rng(0)
POINTS = rng.uniform([-3, -2, 0], [3, 2, 2.5], (1680, 3)).astype("f4")
COLORS = rng.integers(0, 256, (1680, 3))
EXTRAS = {
    "none": np.empty((1680, 0)),
    "KITTI": rng.random(1680),
    "nuScenes": np.c_[COLORS[:, 0], np.arange(1680) % 32],
    "ScanNet": COLORS,
    "SUN RGB-D": COLORS / 255,
    "with labels": np.c_[COLORS, rng.integers(0, 13, 1680)],
    "with normals": np.c_[COLORS, rng.normal(0, 0.5, (1680, 3))],
}


@pytest.mark.parametrize("name", EXTRAS)
def test_the_number_of_columns_is_found(tmp_path, name):
    table = np.c_[POINTS, EXTRAS[name]].astype("f4")
    table.tofile(tmp_path / "a.bin")
    scan = read_scan(tmp_path / "a.bin")
    np.testing.assert_array_equal(scan.points, POINTS)
    np.testing.assert_array_equal(scan.colors, COLORS if table.shape[1] >= 6 else None)


def test_an_unclear_number_is_asked_for(tmp_path):
    table = np.random.default_rng(1).random((600, 4), "f4")
    table.tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match="give --columns"):
        read_scan(tmp_path / "a.bin")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.bin", columns=4).points, table[:, :3])
    with pytest.raises(InputError, match="rows of 7"):
        read_scan(tmp_path / "a.bin", columns=7)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (POINTS.astype("f8"), "float32"),
        (COLORS.astype("i4"), "float32"),
        (np.c_[POINTS, COLORS].astype("f4").ravel()[:-4], "cut short"),
    ],
)
def test_other_files_are_refused_with_no_useless_advice(tmp_path, values, message):
    values.tofile(tmp_path / "a.bin")
    with pytest.raises(InputError, match=message) as error:
        read_scan(tmp_path / "a.bin")
    assert "--columns" not in str(error.value)
