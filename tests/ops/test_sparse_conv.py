import pytest
import torch
from torch.nn import functional
from triton_support import DEVICE, compile_kernels, on_triton

from sparse_cmr3d.ops import backend
from sparse_cmr3d.ops.sparse_conv import (
    sparse_conv,
    sparse_conv_relu,
    transpose_map,
    weight_gradient,
)
from sparse_cmr3d.ops.voxels import child_map, neighbor_map, voxel_coordinates, voxelize

SCENES, SIDE = 2, 8
precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)


@pytest.fixture(params=["plain", "cpu", "cuda"])
def device(request):
    torch.manual_seed(0)
    with on_triton() if request.param == "cuda" else backend(request.param):
        yield DEVICE if request.param == "cuda" else "cpu"


def layout(kind, count):
    """A convolution's table, and its inputs' and outputs' cells in dense (B, z, y, x) grids."""
    with backend("plain"):
        fine, coarse = voxelize((torch.rand(SCENES, count, 3) - 0.5) * SIDE, 1.0, 2)
        neighbors, children = neighbor_map(fine.keys, fine.starts), child_map(fine, coarse)

    def cells(voxels, level):
        scene, *position = voxel_coordinates(voxels, level).long().T
        return scene, *((axis + SIDE // 2) >> level for axis in reversed(position))

    small, large = cells(fine, 0), cells(coarse, 1)
    return {
        "submanifold": (neighbors, small, small),
        "strided": (children, small, large),
        "transposed": (transpose_map(children, len(neighbors)), large, small),
    }[kind]


def dense_conv(kind, x, weight, sources, targets):
    side = SIDE // 2 if kind == "transposed" else SIDE
    grid = x.new_zeros(SCENES, side, side, side, x.shape[1]).index_put(sources, x).movedim(4, 1)
    cube = weight.unflatten(0, [3 if kind == "submanifold" else 2] * 3).permute(4, 3, 0, 1, 2)
    if kind == "submanifold":
        grid = functional.conv3d(grid, cube, padding=1)
    elif kind == "strided":
        grid = functional.conv3d(grid, cube, stride=2)
    else:
        grid = functional.conv_transpose3d(grid, cube.transpose(0, 1), stride=2)
    return grid.movedim(1, 4)[targets]


def assert_near(ours, exact, dtype):
    """Within rounding of the largest value: sums are float32 in either precision."""
    tolerance = (1e-5 if dtype == torch.float32 else 5e-3) * exact.abs().max().item()
    torch.testing.assert_close(ours.cpu().double(), exact.double(), rtol=0, atol=tolerance)


def with_gradients(function, x, weight, slope):
    inputs = x.detach().requires_grad_(), weight.detach().requires_grad_()
    y = function(*inputs)
    return y, *torch.autograd.grad(y, inputs, slope.to(y))


@precisions
@pytest.mark.parametrize(
    ("kind", "count", "inputs", "outputs"),
    [("submanifold", 40, 5, 19), ("strided", 50, 80, 16), ("transposed", 30, 32, 80)],
)
def test_equals_dense_convolution(device, dtype, kind, count, inputs, outputs):
    table, sources, targets = layout(kind, count)
    x = torch.randn(inputs, len(sources[0])).T.to(dtype)  # not contiguous
    weight = torch.randn(table.shape[1], inputs, outputs).to(dtype).float()
    slope = torch.randn(outputs, len(table)).T.to(dtype)

    def sparse(x, weight):
        return sparse_conv(x, weight, table.to(device), symmetric=kind == "submanifold")

    def dense(x, weight):
        return dense_conv(kind, x, weight, sources, targets)

    ours = with_gradients(sparse, x.to(device), weight.to(device), slope)
    exact = with_gradients(dense, x.double(), weight.double(), slope)
    assert [result.dtype for result in ours] == [dtype, dtype, torch.float32]
    for result, expected in zip(ours, exact, strict=True):
        assert_near(result, expected, result.dtype)


def test_sums_over_many_tiles(device):
    table = torch.stack([torch.randperm(1100), torch.randperm(1100)], 1).int().sub(400).clamp(-1)
    x, weight, slope = torch.randn(700, 16), torch.randn(2, 16, 16), torch.randn(1100, 16)

    def gathered(x, weight):
        return functional.pad(x, (0, 0, 0, 1))[table].flatten(1) @ weight.flatten(0, 1)

    def sparse(x, weight):
        return sparse_conv(x, weight, table.to(device))

    ours = with_gradients(sparse, x.to(device), weight.to(device), slope)
    for result, expected in zip(ours, with_gradients(gathered, x, weight, slope), strict=True):
        assert_near(result, expected, torch.float32)


@precisions
@pytest.mark.parametrize("shortcut", [False, True])
def test_fused_bias_residual_and_relu(device, dtype, shortcut):
    table, sources, targets = layout("strided", 50)
    x, weight = torch.randn(len(sources[0]), 6).to(dtype), torch.randn(8, 6, 20).to(dtype)
    bias, residual = torch.randn(20), torch.randn(len(table), 20).to(dtype) * shortcut
    exact = dense_conv("strided", x.double(), weight.double(), sources, targets) + bias + residual
    arguments = [tensor.to(device) for tensor in (x, weight, table, bias, residual)]
    assert_near(sparse_conv_relu(*arguments[: 4 + shortcut]), exact.relu(), dtype)


@pytest.mark.parametrize(("sources", "targets"), [(0, 0), (3, 0), (0, 3), (3, 3)])
def test_no_pairs_give_zeros(device, sources, targets):
    table = torch.full((targets, 8), -1, dtype=torch.int32, device=device)
    x, weight = torch.full((sources, 4), torch.nan), torch.ones(8, 4, 6)
    slope = torch.full((targets, 6), torch.nan)  # what belongs to no pair is never read
    results = with_gradients(
        lambda x, weight: sparse_conv(x, weight, table), x.to(device), weight.to(device), slope
    )
    for result, like in zip(results, (slope, x, weight), strict=True):
        assert result.cpu().equal(torch.zeros_like(like))


def test_gradcheck():
    table, sources, _ = layout("submanifold", 10)
    x = torch.randn(len(sources[0]), 2, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(27, 2, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(sparse_conv, (x, weight, table), fast_mode=True)


@precisions
def test_the_number_of_threads_changes_no_bit(dtype):
    table, _, _ = layout("submanifold", 600)
    x, weight = torch.randn(len(table), 16).to(dtype), torch.randn(27, 16, 16)
    before, runs = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            runs.append(with_gradients(lambda x, w: sparse_conv(x, w, table, True), x, weight, x))
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *runs))


def test_autocast_sets_the_precision():
    table, sources, _ = layout("strided", 20)
    with torch.autocast("cpu", torch.bfloat16):
        y = sparse_conv(torch.randn(len(sources[0]), 4), torch.randn(8, 4, 4), table)
    assert y.dtype == torch.bfloat16


@pytest.mark.parametrize(
    ("weight", "dtype"),
    [((27, 4, 4), torch.int32), ((8, 5, 4), torch.int32), ((8, 4, 4), torch.int64)],
)
def test_shapes_that_do_not_fit_are_refused(weight, dtype):
    with pytest.raises(ValueError, match="int32 table"):
        sparse_conv(torch.ones(3, 4), torch.ones(weight), torch.zeros(1, 8, dtype=dtype))


@precisions
def test_kernels_compile_for_tensor_cores(dtype):
    table = torch.zeros(1, 27, dtype=torch.int32, device=DEVICE)
    x = torch.ones(1, 64, dtype=dtype, device=DEVICE)
    weight = torch.ones(27, 64, 64, device=DEVICE)

    def launch():
        sparse_conv_relu(x, weight, table, torch.ones(64, device=DEVICE), x)
        weight_gradient(x, x, table)

    kernels = compile_kernels(launch)
    assert {kernel.name for kernel in kernels} == {"_convolve", "_correlate"}
    assert all("mma" in kernel.asm["ptx"] for kernel in kernels)
