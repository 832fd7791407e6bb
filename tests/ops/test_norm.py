"""Batch norm's steps against torch's own, and the Triton kernels against the plain steps."""

from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from triton_support import DEVICE, compile_kernels, on_triton, requires_triton

from sparse_cmr3d.ops.dispatch import backend
from sparse_cmr3d.ops.norm import affine_relu, norm_affine, norm_relu, row_moments

MOMENTUM, EPS = 0.1, 1e-5
# Rows, channels, live rows.
SMALL = [(5, 3, None), (700, 40, None), (300, 32, 131)]
REAL = [(6144, 256, None), (27648, 32, None), (200000, 96, 150001)]
SHAPES = SMALL + REAL * (DEVICE.type == "cuda")


def in_steps(rows, weight, bias, mean, var, momentum, eps, residual, live):
    scale, shift = norm_affine(row_moments(rows, live), weight, bias, mean, var, momentum, eps)
    return affine_relu(rows, scale, shift, residual)


def by_torch(rows, weight, bias, mean, var, momentum, eps, residual, live):
    return functional.batch_norm(rows, mean, var, weight, bias, True, momentum, eps).relu()


def make_case(height, width, dtype=torch.float32, residual=False):
    generator = torch.Generator().manual_seed(0)
    rows, added = torch.randn(2, width, height, generator=generator).mT.to(DEVICE, dtype)
    weight, bias, mean, var = torch.randn(4, width, generator=generator).to(DEVICE)
    return rows * 2 + 1, weight, bias, mean, var.abs(), added if residual else None


def run(layer, case, live=None):
    """The layer's result, its running statistics and all its gradients."""
    rows, weight, bias, mean, var, residual = (x if x is None else x.clone() for x in case)
    leaves = [x.requires_grad_() for x in (rows, weight, bias, residual) if x is not None]
    live = None if live is None else torch.tensor(live, device=DEVICE)
    result = layer(rows, weight, bias, mean, var, MOMENTUM, EPS, residual, live)
    slope = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return result, mean, var, *torch.autograd.grad(result, leaves, slope.to(result))


def reference(case, live=None):
    with backend("plain"):
        return run(in_steps, [x if x is None else x.double() for x in case], live)


def assert_alike(found, expected, tolerance):
    for index, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert a.shape == b.shape
        assert (a - b).norm() <= tolerance * b.norm(), index


@pytest.fixture(params=[in_steps, norm_relu])
def tuned(request):
    with on_triton():
        yield request.param


@pytest.mark.parametrize("context", [nullcontext, lambda: backend("plain")], ids=["tuned", "plain"])
def test_the_steps_make_up_torchs_batch_norm(context):
    case = make_case(50, 24)
    with context():
        assert_alike(run(in_steps, case), run(by_torch, case), 1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_triton_matches_plain(tuned, shape, dtype):
    height, width, live = shape
    case = make_case(height, width, dtype, residual=live is not None)
    found, expected = run(tuned, case, live), reference(case, live)
    assert found[0].dtype == dtype
    assert_alike(found[1:3], expected[1:3], 1e-5)
    # Among millions of values, a few lie within rounding of the ReLU's corner.
    exact = 3e-3 if shape in REAL else 2e-5
    assert_alike(found, expected, exact if dtype == torch.float32 else 1e-2)


@pytest.mark.parametrize("live", [0, 1])
def test_fewer_than_two_rows_leave_the_running_statistics(tuned, live):
    case = make_case(6, 8)
    result, mean, var, *grads = run(tuned, case, live)
    assert torch.equal(mean, case[3]) and torch.equal(var, case[4])
    assert all(x.isfinite().all() for x in (result, *grads))


def test_nan_spoils_its_own_channel_only(tuned):
    case = make_case(6, 8)
    case[0][2, 5] = torch.nan
    result, _, _, d_rows, *_ = run(tuned, case)
    for x in (result, d_rows):
        assert torch.equal(x.isnan().cpu(), (torch.arange(8) == 5).expand(6, 8))


def test_a_second_backward_pass_gives_the_same_gradient(tuned):
    rows, weight, bias, mean, var, _ = make_case(6, 8)
    total = tuned(rows, weight.requires_grad_(), bias, mean, var, MOMENTUM, EPS, None, None).sum()
    first = torch.autograd.grad(total, weight, retain_graph=True)
    assert_close(torch.autograd.grad(total, weight), first)


@pytest.mark.parametrize(("live", "counted"), [(4, 4), (99, 6)])
def test_moments_read_the_live_rows_only(live, counted):
    rows = torch.full((7, 2), 3.0, device=DEVICE)
    rows[counted:] = torch.nan
    with on_triton():
        moments = row_moments(rows[:6], torch.tensor(live, device=DEVICE))
    assert moments.tolist() == [[counted] * 2, [3 * counted] * 2, [9 * counted] * 2]


def test_no_rows():
    with on_triton():
        result, *_ = run(in_steps, make_case(0, 8))
    assert result.shape == (0, 8)


@requires_triton
def test_the_kernels_compile():
    case = make_case(16, 32, torch.bfloat16, residual=True)
    kernels = compile_kernels(lambda: [run(layer, case, 9) for layer in (in_steps, norm_relu)])
    assert len({kernel.name for kernel in kernels}) == 8
