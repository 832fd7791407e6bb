# mypy: allow-untyped-defs
"""Sparse convolution in Triton, as matrix products whose left rows are fetched through the table.

Missing voxels are masked to zeros. Only the weight's gradient is added up atomically.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparse_cmr3d.ops.cuda.channels import load_channels, relu

_ROWS = 64
_SPAN = 1024  # rows that one program sums for the weight's gradient
_PRECISIONS = torch.float32, torch.bfloat16


def gather_matmul(
    features: Tensor,
    weight: Tensor,
    table: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    if features.dtype not in _PRECISIONS or not len(features) * len(table):
        return NotImplemented
    output = features.new_empty((len(table), weight.shape[2]))
    tensors = (
        t if t is None else t.contiguous() for t in (features, weight, table, bias, residual)
    )
    settings = _settings(features, weight.shape[2])
    grid = triton.cdiv(len(table), _ROWS), triton.cdiv(weight.shape[2], settings["OUT"])
    _convolve[grid](*tensors, output, len(table), len(features), *weight.shape, **settings)
    return output


def weight_gradient(features: Tensor, gradient: Tensor, table: Tensor) -> Tensor:
    if features.dtype not in _PRECISIONS or not len(features) * len(table):
        return NotImplemented
    taps, inputs, outputs = table.shape[1], features.shape[1], gradient.shape[1]
    total = features.new_zeros((taps, inputs, outputs), dtype=torch.float32)
    tensors = (t.contiguous() for t in (features, gradient, table))
    settings = _settings(features, outputs)
    blocks = triton.cdiv(inputs, settings["IN"]) * triton.cdiv(outputs, settings["OUT"])
    grid = triton.cdiv(len(table), _SPAN), taps, blocks
    _correlate[grid](*tensors, total, len(table), len(features), *total.shape, _SPAN, **settings)
    return total


def _settings(features: Tensor, outputs: int) -> dict[str, Any]:
    def block(channels: int, most: int) -> int:
        return max(16, min(triton.next_power_of_2(channels), most))

    return {
        "ROWS": _ROWS,
        "IN": block(features.shape[1], 128 // features.itemsize),
        "OUT": block(outputs, 64),
        # Three products on tensor cores are as exact as float32, and several times faster.
        "PRECISION": "tf32x3" if features.itemsize == 4 and not torch.version.hip else "ieee",
        # The table is read a step ahead of the rows, so this keeps two steps of rows in flight.
        "num_stages": 5,
    }


kernel = triton.jit(do_not_specialize=["targets", "sources"])


@triton.jit
def _sources(table, row, tap, targets, sources, taps):
    """The rows that a tap joins to these, and whether there is one."""
    source = tl.load(table + row * taps + tap, mask=row < targets, other=0)
    return source.to(tl.int64), (row < targets) & (source >= 0) & (source < sources)


@triton.jit
def _load(matrix, row, wanted, column, width):
    mask = wanted[:, None] & (column < width)[None, :]
    return tl.load(matrix + row[:, None] * width + column[None, :], mask=mask, other=0.0)


@kernel
def _convolve(
    features, weight, table, bias, residual, output, targets, sources, taps, inputs, outputs,
    ROWS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    column = tl.program_id(1) * OUT + tl.arange(0, OUT)
    blocks = tl.cdiv(inputs, IN)
    total = tl.zeros((ROWS, OUT), tl.float32)
    for step in range(taps * blocks):  # one flat loop, because only the innermost is pipelined
        tap, channel = step // blocks, step % blocks * IN + tl.arange(0, IN)
        source, true = _sources(table, row, tap, targets, sources, taps)
        x = _load(features, source, true, channel, inputs)
        w = _load(weight, tap * inputs + channel, channel < inputs, column, outputs)
        total = tl.dot(x, w, total, input_precision=PRECISION)

    if bias is not None:
        total += load_channels(bias, column, outputs).to(tl.float32)[None, :]
        if residual is not None:
            total += _load(residual, row, row < targets, column, outputs).to(tl.float32)
        total = relu(total)
    mask = (row < targets)[:, None] & (column < outputs)[None, :]
    cells = output + row[:, None] * outputs + column[None, :]
    tl.store(cells, total.to(output.dtype.element_ty), mask=mask)


@kernel
def _correlate(
    features, gradient, table, d_weight, targets, sources, taps, inputs, outputs,
    SPAN: tl.constexpr,
    ROWS: tl.constexpr, IN: tl.constexpr, OUT: tl.constexpr, PRECISION: tl.constexpr,
):  # fmt: skip
    tap, blocks = tl.program_id(1), tl.cdiv(outputs, OUT)
    channel = tl.program_id(2) // blocks * IN + tl.arange(0, IN)
    column = tl.program_id(2) % blocks * OUT + tl.arange(0, OUT)
    start = tl.program_id(0) * SPAN
    total = tl.zeros((IN, OUT), tl.float32)
    for step in range(tl.cdiv(tl.minimum(targets - start, SPAN), ROWS)):
        row = (start + step * ROWS + tl.arange(0, ROWS)).to(tl.int64)
        source, true = _sources(table, row, tap, targets, sources, taps)
        x = _load(features, source, true, channel, inputs)
        slope = _load(gradient, row, true, column, outputs)
        total = tl.dot(tl.trans(x), slope, total, input_precision=PRECISION)

    mask = (channel < inputs)[:, None] & (column < outputs)[None, :]
    cells = d_weight + (tap * inputs + channel)[:, None] * outputs + column[None, :]
    tl.atomic_add(cells, total, mask=mask, sem="relaxed")
