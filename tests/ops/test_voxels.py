from itertools import pairwise, product

import pytest
import torch
from triton_support import DEVICE, compile_kernels, on_triton

from sparse_cmr3d.ops import backend
from sparse_cmr3d.ops.voxels import (
    REACH,
    child_map,
    neighbor_map,
    some_points,
    sorted_keys,
    spread_sample,
    voxel_coordinates,
    voxelize,
)


@pytest.fixture(params=["plain", "cpu", "cuda"])
def device(request):
    with on_triton() if request.param == "cuda" else backend(request.param):
        yield DEVICE if request.param == "cuda" else "cpu"


def cloud(scenes, count, seed=0):
    return torch.randn(scenes, count, 3, generator=torch.Generator().manual_seed(seed))


def look_up(cells, centres, offsets):
    """The table, from a dictionary of coordinates."""
    rows = {tuple(cell): row for row, cell in enumerate(cells.tolist())}
    return [
        [rows.get((s, x + i, y + j, z + k), -1) for k, j, i in product(offsets, repeat=3)]
        for s, x, y, z in centres.tolist()
    ]


@pytest.mark.parametrize(("scenes", "count", "size"), [(3, 40, 0.5), (1, 1, 1.0), (2, 30, 16.0)])
def test_voxels_and_tables_equal_brute_force(device, scenes, count, size):
    points = cloud(scenes, count)
    levels = voxelize(points.to(device), size, 3)
    cells = [voxel_coordinates(voxels, level).cpu() for level, voxels in enumerate(levels)]
    for level, voxels in enumerate(levels):
        step = 2**level
        own = cells[level][voxels.rows.cpu()]
        assert own[..., 1:].equal((points / (size * step)).floor().int() * step)
        assert own[..., 0].eq(torch.arange(scenes)[:, None]).all()
        assert len(cells[level]) == len(own.flatten(0, 1).unique(dim=0))
        expected = look_up(cells[level], cells[level], (-step, 0, step))
        assert neighbor_map(voxels.keys, voxels.starts).tolist() == expected
    for level, (fine, coarse) in enumerate(pairwise(levels)):
        expected = look_up(cells[level], cells[level + 1], (0, 2**level))
        assert child_map(fine, coarse).tolist() == expected


def test_every_backend_gives_one_order_whatever_the_strides(device):
    points = cloud(2, 300).round(decimals=1).mT.contiguous().mT  # many on voxels' faces
    with backend("plain"):
        expected = sorted_keys(points, 1 / 0.1)
    for ours, theirs in zip(sorted_keys(points.to(device), 1 / 0.1), expected, strict=True):
        assert ours.cpu().equal(theirs)


def test_coordinates_either_side_of_zero_are_floored(device):
    points = torch.tensor([[[-0.01, 0.01, -0.0], [0.01, -0.01, -1.0]]], device=device)
    (voxels,) = voxelize(points, 1.0)
    assert voxel_coordinates(voxels)[voxels.rows[0], 1:].tolist() == [[-1, 0, 0], [0, -1, -1]]


def test_the_corners_of_the_range_are_not_neighbours(device):
    corners = torch.tensor([list(product((-REACH, 0, REACH), repeat=3))], device=device).float()
    for voxels in voxelize(corners, 1.0, 3):
        assert len(voxels.keys) == 27
        assert neighbor_map(voxels.keys, voxels.starts).ge(0).sum() == 27  # each with itself


@pytest.mark.parametrize("value", [REACH + 1, -REACH - 0.5, 1e30, torch.inf, torch.nan])
def test_a_point_out_of_range_is_an_error(device, value):
    points = cloud(2, 5)
    points[1, 3, 1] = value
    with pytest.raises(ValueError, match="finite and within 1,048,574"):
        voxelize(points.to(device), 1.0)


@pytest.mark.parametrize("shape", [(2, 0), (0, 5)])
def test_no_points_give_no_voxels(device, shape):
    fine, coarse = voxelize(cloud(*shape).to(device), 0.1, 2)
    assert neighbor_map(fine.keys, fine.starts).shape == (0, 27)
    assert child_map(fine, coarse).shape == (0, 8)


def test_samples_follow_area_not_density_and_a_prefix_is_spread():
    floor = cloud(1, 20_000).remainder(1) * torch.tensor([8, 8, 0])
    points = torch.cat([floor, floor / 8], 1)  # half of the points lie on one square metre
    index = spread_sample(voxelize(points, 0.25)[0], 1024)[0]
    assert len(index.unique()) == 1024

    def census(chosen, side):
        return (points[0, chosen] // side).unique(dim=0, return_counts=True)[1]

    assert census(index, 1).tolist() == [16] * 64
    assert census(index[:64], 2).sub(4).abs().max() <= 1


@pytest.mark.parametrize("count", [1, 2, 7, 3072])
def test_samples_number_as_asked_and_ignore_the_batch(count):
    points = cloud(3, 300)
    together = spread_sample(voxelize(points, 0.3)[0], count)
    assert together.shape == (3, count)
    assert together[2:].equal(spread_sample(voxelize(points[2:], 0.3)[0], count))


def test_some_points_lie_in_their_voxels_and_in_no_corner_of_them():
    points = cloud(2, 30_000)
    voxels = voxelize(points, 0.1, 3)[2]
    chosen = some_points(voxels)
    assert voxels.rows.flatten()[chosen].tolist() == list(range(len(voxels.keys)))
    assert (points.flatten(0, 1)[chosen] / 0.4 % 1).mean() == pytest.approx(0.5, abs=0.02)


def test_kernels_compile():
    points = cloud(2, 50).to(DEVICE)
    (voxels,) = voxelize(points, 0.5)
    kernels = compile_kernels(
        lambda: (sorted_keys(points, 2.0), neighbor_map(voxels.keys, voxels.starts))
    )
    assert {kernel.name for kernel in kernels} == {"_keys", "_neighbors"}
