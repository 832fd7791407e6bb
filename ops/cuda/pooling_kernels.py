# mypy: allow-untyped-defs
"""The Triton kernels of grouping and pooling.

A tile holds the pairs of GROUP centres, each with its K neighbours padded to SLOTS. Programs are
persistent: each walks its share of the tiles, skips those without a true pair, keeps its sums in
registers and adds them to memory once. The grid's second axis splits a layer's outputs into
blocks whose weights fit on the chip.

One kernel serves both layers with a weight. Given ``center``, it gathers pairs from ``rows`` and
stores the product; without, it reads stored rows and pools the product.
"""

import triton
import triton.language as tl

from sparse_cmr3d.ops.cuda.channels import (
    add_channels,
    add_moments,
    add_rows,
    load_channels,
    load_rows,
    moment_slopes,
    relu,
    store_rows,
)

kernel = triton.jit(do_not_specialize=["centers", "scene_centers", "scene_points"])


@triton.jit
def _pairs(
    neighbors, tile, centers, scene_centers, scene_points,
    K: tl.constexpr, SLOTS: tl.constexpr, GROUP: tl.constexpr,
):  # fmt: skip
    """A tile's centres; then each column's pair, its point in the batch, and if it is true."""
    column = tl.arange(0, GROUP * SLOTS)
    owner, slot = tile * GROUP + column // SLOTS, column % SLOTS
    pair = owner * K + slot
    index = tl.load(neighbors + pair, mask=(owner < centers) & (slot < K), other=-1).to(tl.int32)
    point = owner // scene_centers * scene_points + index
    return tile * GROUP + tl.arange(0, GROUP), pair, point, (index >= 0) & (index < scene_points)


@triton.jit
def _by_center(tile, group):
    """(channels, pairs) -> (channels, centres, slots)."""
    return tl.reshape(tile, (tile.shape[0], group.shape[0], tile.shape[1] // group.shape[0]))


@triton.jit
def _gather(rows, center, channel, width, group, centers, pair, point, true):
    """A layer's input. What the padding holds is not defined."""
    if center is None:
        x = load_rows(rows, channel, width, pair, true)
    else:
        x = load_rows(rows, channel, width, point, true)
        origin = load_rows(center, channel, width, group, group < centers)
        x = tl.reshape(_by_center(x, group) - origin[:, :, None], x.shape)
    return x


@triton.jit
def _scatter(d_source, d_center, channel, width, group, centers, point, true, dx):
    """The gradient of gathering pairs. ``dx`` must be zero at the padding."""
    add_rows(d_source, channel, width, point, true, dx)
    add_rows(d_center, channel, width, group, group < centers, -tl.sum(_by_center(dx, group), 2))


@triton.jit
def _activate(x, scale, shift, true):
    return tl.where(true[None, :], relu(x * scale[:, None] + shift[:, None]), 0.0)


@triton.jit
def _load_weight(weight, output, outputs, channel, width):
    mask = (output < outputs)[:, None] & (channel < width)[None, :]
    return tl.load(weight + output[:, None] * width + channel[None, :], mask=mask, other=0.0)


@triton.jit
def _maximum(y, group, true, SLOTS: tl.constexpr):
    """Each centre's maximum, -inf without a neighbour, and the first slot that holds it."""
    y = _by_center(tl.where(true[None, :], y, -float("inf")), group)
    top = tl.max(y, 2)
    slot = tl.where(y == top[:, :, None], tl.arange(0, SLOTS)[None, None, :], SLOTS)
    slot = tl.min(tl.where(y != y, -1, slot), 2)  # tl.max passes over NaN
    return tl.where(slot < 0, float("nan"), top), slot


@triton.jit
def _unpool(d_top, winner, output, outputs, group, centers, SLOTS: tl.constexpr):
    """The gradient of `_maximum`."""
    grad = load_rows(d_top, output, outputs, group, group < centers)
    slot = load_rows(winner, output, outputs, group, group < centers)
    won = slot[:, :, None] == tl.arange(0, SLOTS).to(tl.float32)[None, None, :]
    return tl.reshape(tl.where(won, grad[:, :, None], 0.0), (grad.shape[0], grad.shape[1] * SLOTS))


@kernel
def moments_forward(
    source, center, moments, neighbors, centers, scene_centers, scene_points,
    K: tl.constexpr, SLOTS: tl.constexpr, GROUP: tl.constexpr,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    channel = tl.arange(0, CHANNELS)
    count, total, squares = 0, tl.zeros([CHANNELS], tl.float32), tl.zeros([CHANNELS], tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(centers, GROUP), tl.num_programs(0)):
        group, pair, point, true = _pairs(
            neighbors, tile, centers, scene_centers, scene_points, K, SLOTS, GROUP
        )
        found = tl.sum(true.to(tl.int32))
        if found > 0:
            x = _gather(source, center, channel, WIDTH, group, centers, pair, point, true)
            x = tl.where(true[None, :], x, 0.0)
            count += found
            total += tl.sum(x, 1)
            squares += tl.sum(x * x, 1)
    add_moments(moments, channel, WIDTH, count, total, squares)


@kernel
def moments_backward(
    source, center, d_moments, d_source, d_center, neighbors, centers, scene_centers, scene_points,
    K: tl.constexpr, SLOTS: tl.constexpr, GROUP: tl.constexpr,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    channel = tl.arange(0, CHANNELS)
    offset, slope = moment_slopes(d_moments, channel, WIDTH)
    for tile in range(tl.program_id(0), tl.cdiv(centers, GROUP), tl.num_programs(0)):
        group, pair, point, true = _pairs(
            neighbors, tile, centers, scene_centers, scene_points, K, SLOTS, GROUP
        )
        if tl.sum(true.to(tl.int32)) > 0:
            x = _gather(source, center, channel, WIDTH, group, centers, pair, point, true)
            dx = tl.where(true[None, :], offset + slope * x, 0.0)
            _scatter(d_source, d_center, channel, WIDTH, group, centers, point, true, dx)


@kernel
def layer_forward(
    rows, center, scale, shift, weight, bias, result, winner, moments,
    neighbors, centers, scene_centers, scene_points,
    K: tl.constexpr, SLOTS: tl.constexpr, GROUP: tl.constexpr,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr,
    OUTPUTS: tl.constexpr, BLOCK: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Pooled results must start as zeros. Inference has no ``scale``, ``winner`` or ``moments``."""
    channel = tl.arange(0, CHANNELS)
    output = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    w = _load_weight(weight, output, OUTPUTS, channel, WIDTH)
    zeros = tl.zeros([CHANNELS], tl.float32)
    gain = zeros + 1 if scale is None else load_channels(scale, channel, WIDTH)
    lift = zeros if shift is None else load_channels(shift, channel, WIDTH)
    count, total, squares = 0, tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(centers, GROUP), tl.num_programs(0)):
        group, pair, point, true = _pairs(
            neighbors, tile, centers, scene_centers, scene_points, K, SLOTS, GROUP
        )
        found = tl.sum(true.to(tl.int32))
        if found > 0:
            x = _gather(rows, center, channel, WIDTH, group, centers, pair, point, true)
            a = _activate(x, gain, lift, true).to(w.dtype)
            y = tl.dot(w, a, input_precision=PRECISION).to(w.dtype).to(tl.float32)
            count += found
            total += tl.sum(y, 1)
            squares += tl.sum(y * y, 1)
            if center is None:
                top, slot = _maximum(y, group, true, SLOTS)
                if bias is None:
                    top = tl.where(top == -float("inf"), 0.0, top)
                    store_rows(winner, output, OUTPUTS, group, group < centers, slot)
                else:
                    top = relu(top + load_channels(bias, output, OUTPUTS)[:, None])
                store_rows(result, output, OUTPUTS, group, group < centers, top)
            else:
                store_rows(result, output, OUTPUTS, pair, true, y)
    if moments is not None:
        add_moments(moments, output, OUTPUTS, count, total, squares)


@kernel
def layer_backward(
    rows, center, scale, shift, weight, winner, d_result, d_moments,
    d_rows, d_center, d_scale, d_shift, d_weight,
    neighbors, centers, scene_centers, scene_points,
    K: tl.constexpr, SLOTS: tl.constexpr, GROUP: tl.constexpr,
    WIDTH: tl.constexpr, CHANNELS: tl.constexpr,
    OUTPUTS: tl.constexpr, BLOCK: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    """Recomputes the product. Stored rows get one gradient for each block of outputs."""
    channel = tl.arange(0, CHANNELS)
    output = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    w = _load_weight(weight, output, OUTPUTS, channel, WIDTH)
    gain, lift = load_channels(scale, channel, WIDTH), load_channels(shift, channel, WIDTH)
    offset, slope = moment_slopes(d_moments, output, OUTPUTS)
    d_gain, d_lift = tl.zeros([CHANNELS], tl.float32), tl.zeros([CHANNELS], tl.float32)
    dw = tl.zeros([BLOCK, CHANNELS], tl.float32)
    for tile in range(tl.program_id(0), tl.cdiv(centers, GROUP), tl.num_programs(0)):
        group, pair, point, true = _pairs(
            neighbors, tile, centers, scene_centers, scene_points, K, SLOTS, GROUP
        )
        if tl.sum(true.to(tl.int32)) > 0:
            if center is None:
                dy = _unpool(d_result, winner, output, OUTPUTS, group, centers, SLOTS)
            else:
                dy = load_rows(d_result, output, OUTPUTS, pair, true)
            x = _gather(rows, center, channel, WIDTH, group, centers, pair, point, true)
            active = _activate(x, gain, lift, true)
            a = active.to(w.dtype)
            dy += offset + slope * tl.dot(w, a, input_precision=PRECISION)
            dy = tl.where(true[None, :], dy, 0.0).to(w.dtype)
            dw = tl.dot(dy, tl.trans(a), dw, input_precision=PRECISION)
            dz = tl.where(active <= 0, 0.0, tl.dot(tl.trans(w), dy, input_precision=PRECISION))
            d_gain += tl.sum(dz * x, 1)
            d_lift += tl.sum(dz, 1)
            dx = dz * gain[:, None]
            if center is None:
                share = d_rows + tl.program_id(1).to(tl.int64) * centers * K * WIDTH
                store_rows(share, channel, WIDTH, pair, true, dx)
            else:
                _scatter(d_rows, d_center, channel, WIDTH, group, centers, point, true, dx)
    add_channels(d_scale, channel, WIDTH, d_gain)
    add_channels(d_shift, channel, WIDTH, d_lift)
    add_rows(d_weight, channel, WIDTH, output, output < OUTPUTS, tl.trans(dw))
