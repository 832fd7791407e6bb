# mypy: allow-untyped-defs
"""The Triton kernels of batch norm.

The grid's second axis takes CHANNELS columns at a time. Along the first, programs share out the
rows, and keep their sums in registers until the end.
"""

import triton
import triton.language as tl

from sparse_cmr3d.ops.cuda.channels import (
    add_channels,
    add_moments,
    load_channels,
    load_rows,
    moment_slopes,
    relu,
    store_channels,
    store_rows,
)

CHANNELS, ROWS = tl.constexpr(32), tl.constexpr(128)

kernel = triton.jit(do_not_specialize=["height"])


@triton.jit
def _channels():
    return tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)


@triton.jit
def _counted(live, height):
    if live is not None:
        height = tl.minimum(tl.maximum(tl.load(live), 0), height).to(tl.int32)
    return height


@triton.jit
def _statistics(moments, channel, width):
    """Count, mean, and a variance that rounding may have taken below zero."""
    count = load_channels(moments, channel, width)
    mean = load_channels(moments + width, channel, width) / tl.maximum(count, 1.0)
    square = load_channels(moments + 2 * width, channel, width) / tl.maximum(count, 1.0)
    return count, mean, square - mean * mean


@triton.jit
def _blend(running, channel, width, value, step):
    old = load_channels(running, channel, width)
    store_channels(running, channel, width, old + step * (value - old))


@triton.jit
def _affine(moments, weight, bias, running_mean, running_var, momentum, eps, channel, width):
    """Scale and shift. The first program along the rows updates the running statistics."""
    count, mean, var = _statistics(moments, channel, width)
    var = relu(var)
    if tl.program_id(0) == 0:
        step = tl.where(count > 1, momentum, 0.0)
        _blend(running_mean, channel, width, mean, step)
        _blend(running_var, channel, width, var * count / tl.maximum(count - 1, 1.0), step)
    scale = load_channels(weight, channel, width) * tl.rsqrt(var + eps)
    return scale, load_channels(bias, channel, width) - mean * scale


@triton.jit
def _affine_gradient(moments, weight, d_scale, d_shift, d_weight, d_bias, eps, channel, width):
    """Stores the parameters' gradients; returns the scale, and the sum's and the squares'."""
    count, mean, var = _statistics(moments, channel, width)
    inverse = tl.rsqrt(relu(var) + eps)
    scale = load_channels(weight, channel, width) * inverse
    d_lift = load_channels(d_shift, channel, width)
    d_gain = (load_channels(d_scale, channel, width) - mean * d_lift) * inverse
    if tl.program_id(0) == 0:
        store_channels(d_weight, channel, width, d_gain)
        store_channels(d_bias, channel, width, d_lift)
    d_var = tl.where(var < 0, 0.0, -0.5 * d_gain * scale * inverse)
    d_mean = -scale * d_lift - 2 * mean * d_var
    return scale, d_mean / tl.maximum(count, 1.0), d_var / tl.maximum(count, 1.0)


@triton.jit
def _rectify(rows, residual, result, scale, shift, channel, height, width):
    for first in range(tl.program_id(0) * ROWS, height, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)
        y = load_rows(rows, channel, width, row, row < height) * scale[:, None] + shift[:, None]
        if residual is not None:
            y += load_rows(residual, channel, width, row, row < height)
        store_rows(result, channel, width, row, row < height, relu(y))


@triton.jit
def _passed(result, d_result, channel, width, row, wanted):
    """The gradient that gets through the ReLU."""
    grad = load_rows(d_result, channel, width, row, wanted)
    return tl.where(load_rows(result, channel, width, row, wanted) <= 0, 0.0, grad)


@kernel
def moments_forward(rows, live, moments, height, width):
    channel, counted = _channels(), _counted(live, height)
    count = 0
    total, squares = tl.zeros([CHANNELS, ROWS], tl.float32), tl.zeros([CHANNELS, ROWS], tl.float32)
    for first in range(tl.program_id(0) * ROWS, counted, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)
        x = load_rows(rows, channel, width, row, row < counted)
        count += tl.minimum(counted - first, ROWS)
        total += x
        squares += x * x
    add_moments(moments, channel, width, count, tl.sum(total, 1), tl.sum(squares, 1))


@kernel
def moments_backward(rows, live, d_moments, d_rows, height, width):
    channel, counted = _channels(), _counted(live, height)
    offset, slope = moment_slopes(d_moments, channel, width)
    for first in range(tl.program_id(0) * ROWS, height, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)
        x = load_rows(rows, channel, width, row, row < counted)
        dx = tl.where((row < counted)[None, :], offset + slope * x, 0.0)
        store_rows(d_rows, channel, width, row, row < height, dx)


@triton.jit
def affine_forward(
    moments, weight, bias, running_mean, running_var, momentum, eps, scale, shift, width
):
    channel = _channels()
    gain, lift = _affine(
        moments, weight, bias, running_mean, running_var, momentum, eps, channel, width
    )
    store_channels(scale, channel, width, gain)
    store_channels(shift, channel, width, lift)


@triton.jit
def affine_backward(moments, weight, d_scale, d_shift, d_moments, d_weight, d_bias, eps, width):
    channel = _channels()
    _, d_total, d_squares = _affine_gradient(
        moments, weight, d_scale, d_shift, d_weight, d_bias, eps, channel, width
    )
    store_channels(d_moments, channel, width, tl.zeros_like(d_total))
    store_channels(d_moments + width, channel, width, d_total)
    store_channels(d_moments + 2 * width, channel, width, d_squares)


@kernel
def relu_forward(rows, scale, shift, residual, result, height, width):
    channel = _channels()
    gain, lift = load_channels(scale, channel, width), load_channels(shift, channel, width)
    _rectify(rows, residual, result, gain, lift, channel, height, width)


@kernel
def relu_backward(
    rows, scale, result, d_result, d_rows, d_scale, d_shift, d_residual, height, width
):
    """Without ``scale`` and ``d_rows``, it leaves the rows' gradient to `fused_backward`."""
    channel = _channels()
    d_gain, d_lift = tl.zeros([CHANNELS, ROWS], tl.float32), tl.zeros([CHANNELS, ROWS], tl.float32)
    for first in range(tl.program_id(0) * ROWS, height, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)
        dy = _passed(result, d_result, channel, width, row, row < height)
        d_gain += dy * load_rows(rows, channel, width, row, row < height)
        d_lift += dy
        if d_rows is not None:
            dx = dy * load_channels(scale, channel, width)[:, None]
            store_rows(d_rows, channel, width, row, row < height, dx)
        if d_residual is not None:
            store_rows(d_residual, channel, width, row, row < height, dy)
    add_channels(d_scale, channel, width, tl.sum(d_gain, 1))
    add_channels(d_shift, channel, width, tl.sum(d_lift, 1))


@kernel
def fused_forward(
    rows, moments, weight, bias, running_mean, running_var, momentum, eps, residual, result,
    height, width,
):  # fmt: skip
    """`affine_forward` and `relu_forward` in one."""
    channel = _channels()
    scale, shift = _affine(
        moments, weight, bias, running_mean, running_var, momentum, eps, channel, width
    )
    _rectify(rows, residual, result, scale, shift, channel, height, width)


@kernel
def fused_backward(
    rows, live, moments, weight, result, d_result, d_scale, d_shift, d_rows, d_weight, d_bias, eps,
    height, width,
):  # fmt: skip
    """The rows' whole gradient, directly and through the moments, and the parameters'."""
    channel, counted = _channels(), _counted(live, height)
    scale, d_total, d_squares = _affine_gradient(
        moments, weight, d_scale, d_shift, d_weight, d_bias, eps, channel, width
    )
    for first in range(tl.program_id(0) * ROWS, height, tl.num_programs(0) * ROWS):
        row = first + tl.arange(0, ROWS)
        x = load_rows(rows, channel, width, row, row < counted)
        dx = tl.where((row < counted)[None, :], d_total[:, None] + 2 * d_squares[:, None] * x, 0.0)
        dx += _passed(result, d_result, channel, width, row, row < height) * scale[:, None]
        store_rows(d_rows, channel, width, row, row < height, dx)
