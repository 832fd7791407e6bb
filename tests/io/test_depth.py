import numpy as np
import pytest
import torch
from PIL import Image

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.depth import DepthImage

DEPTH = np.array([[2000, 0, 1000, 1000], [1000, 1000, 65535, 4000]], np.uint16)
INTRINSICS = (2.0, 4.0, 2.0, 1.0)
MATRIX = np.array([[2.0, 0, 2], [0, 4, 1], [0, 0, 1]])
POINTS = np.array(
    [[-2, -0.5, 2], [0, -0.25, 1], [0.5, -0.25, 1], [-1, 0, 1], [-0.5, 0, 1], [2, 0, 4]]
)
METRES = np.where(DEPTH == 65535, np.nan, DEPTH / 1000).astype("f4")


@pytest.mark.parametrize(
    "image",
    [
        DepthImage(DEPTH, INTRINSICS),
        DepthImage(DEPTH[..., None], MATRIX),
        DepthImage(METRES, MATRIX.T),
        DepthImage(torch.tensor(METRES, requires_grad=True), torch.tensor(MATRIX)),
        DepthImage(torch.tensor(DEPTH.astype("i2")), MATRIX),
        DepthImage(np.ma.masked_equal(np.where(DEPTH, DEPTH, 7), 7), MATRIX),
        DepthImage(METRES * 100, INTRINSICS, units="cm"),
        DepthImage(METRES * 5000, INTRINSICS, units=1 / 5000),
    ],
)
def test_pixels_become_points_and_map_back(image):
    scan = image.to_scan()
    np.testing.assert_allclose(scan.points, POINTS, atol=1e-6)
    assert scan.to_rows(np.arange(6)).tolist() == [0, -1, 1, 2, 3, 4, -1, 5]
    assert (scan.scale, scan.dropped) == ((1, 1, 1), 0)


def test_files_with_a_pose_and_a_larger_colour_image(tmp_path):
    color = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    Image.fromarray(DEPTH).save(tmp_path / "depth.png")
    Image.fromarray(color.repeat(3, 0).repeat(3, 1)).save(tmp_path / "color.png")
    level = [[1, 0, 0, 10], [0, 0, 1, 20], [0, -1, 0, 1.5], [0, 0, 0, 1]]
    scan = DepthImage(tmp_path / "depth.png", MATRIX, level, tmp_path / "color.png").to_scan()
    x, y, z = POINTS.T
    np.testing.assert_allclose(scan.points, np.c_[x + 10, z + 20, 1.5 - y])
    assert scan.colors[:, 0].tolist() == [0, 6, 9, 12, 15, 21]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (DepthImage(DEPTH.astype("u1"), INTRINSICS), "16-bit"),
        (DepthImage(DEPTH * 0, INTRINSICS), "no pixel"),
        (DepthImage(DEPTH.astype(float), INTRINSICS), "median depth is 1,000 m"),
        (DepthImage(DEPTH, INTRINSICS, units="yards"), "yards"),
        (DepthImage(DEPTH, (20, 40, 20, 10)), "scale them"),
        (DepthImage(DEPTH, (0, 4, 2, 1)), "focal"),
        (DepthImage(DEPTH, INTRINSICS, np.full((4, 4), -np.inf)), "pose"),
        (DepthImage(DEPTH, INTRINSICS, color=np.zeros((4, 4, 3))), "not aligned"),
        (DepthImage(DEPTH, {"fx": 2}), "intrinsics as numbers"),
        (DepthImage(DEPTH, INTRINSICS, "pose.txt"), "pose as numbers"),
        (DepthImage("missing.png", INTRINSICS), "missing.png"),
    ],
)
def test_a_mistake_is_named(image, message):
    with pytest.raises(InputError, match=message):
        image.to_scan()
