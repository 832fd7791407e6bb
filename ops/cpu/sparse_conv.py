"""Sparse convolution in Numba: a tile of output rows at a time, multiplying true pairs only.

Every sum has one owner and a fixed order, so results do not depend on the number of threads.
"""

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, empty, widened, zeros
from sparse_cmr3d.ops.cpu.codegen.matmul import matmul_add, matmul_add_at, paired, paired_rows
from sparse_cmr3d.ops.cpu.codegen.simd import LANES, load, maximum, splat, store
from sparse_cmr3d.ops.cpu.jit import helper, kernel
from sparse_cmr3d.ops.cpu.threads import part_count, run_parts, thread_count

_TILE = 256  # rows
# The weight's gradient takes more rows at a time, so as to pass over its sums less often, and
# multiplies their pairs in runs that fit the nearest cache.
_GRADIENT_TILE, _RUN = 1024, 96
_PRECISIONS = torch.float32, torch.bfloat16


def gather_matmul(
    features: Tensor,
    weight: Tensor,
    table: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    if features.dtype not in _PRECISIONS:
        return NotImplemented
    taps, inputs, outputs = weight.shape
    step = 4 // features.itemsize  # bfloat16 is multiplied two channels at a time
    rows, weights = widened(features, step), widened(weight, LANES, -inputs % step)
    width = weights.shape[2]
    if step > 1:
        weights = _paired(weights.reshape(-1, width)).reshape(taps, -1, width)
    output, index = empty(len(table), width, dtype=rows.dtype), as_array(table)
    shift = np.empty(0, np.float32) if bias is None else widened(bias.float(), LANES)
    added = output[:0] if residual is None else widened(residual.to(features.dtype), LANES)
    parts = part_count(len(table), table.numel() * inputs * width // 2)

    def convolve(part: int) -> None:
        own = slice(len(index) * part // parts, len(index) * (part + 1) // parts)
        scratch = empty(_TILE, width), *np.empty((2, _TILE), np.uint32)
        _convolve(rows, weights, index[own], shift, added[own], output[own], *scratch)

    run_parts(convolve, parts)
    return as_tensor(output[:, :outputs])


def weight_gradient(features: Tensor, gradient: Tensor, table: Tensor) -> Tensor:
    if features.dtype not in _PRECISIONS:
        return NotImplemented
    rows, slopes, index = widened(features, LANES), widened(gradient, LANES), as_array(table)
    total = zeros(table.shape[1], rows.shape[1], slopes.shape[1])
    parts = min(thread_count(), len(total))

    def correlate(part: int) -> None:
        words = np.float32 if rows.dtype == np.float32 else np.uint32
        left, right = (empty(_RUN, side.shape[1], dtype=words) for side in (rows, slopes))
        take, put = np.empty((2, _GRADIENT_TILE), np.uint32)
        _correlate(rows, slopes, index, part, parts, total, left, right, take, put)

    run_parts(correlate, parts)
    return as_tensor(total[:, : features.shape[1], : gradient.shape[1]])


@kernel
def _paired(weights: np.ndarray) -> np.ndarray:
    return paired(weights)


@helper
def _pairs(tile: np.ndarray, tap: int, sources: int, take: np.ndarray, put: np.ndarray) -> int:
    """List the source and target rows of one tap's pairs, without a branch, and count them."""
    count = 0
    for row in range(len(tile)):
        source = tile[row, tap]
        take[count], put[count] = source, row
        count += (source >= 0) & (source < sources)
    return count


@kernel
def _convolve(
    rows: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    bias: np.ndarray,
    residual: np.ndarray,
    output: np.ndarray,
    sums: np.ndarray,
    take: np.ndarray,
    put: np.ndarray,
) -> None:
    """An empty bias or residual stands for none."""
    width = sums.shape[1]
    for start in range(0, len(table), _TILE):
        tile = table[start : start + _TILE]
        for row in range(len(tile)):
            for c in range(0, width, LANES):
                store(load(bias, c) if len(bias) else splat(0), sums, row, c)
        for tap in range(len(weights)):
            count = _pairs(tile, tap, len(rows), take, put)
            matmul_add_at(rows, take[:count], weights[tap], sums, put)
        for row in range(len(tile)):
            for c in range(0, width, LANES):
                value = load(sums, row, c)
                if len(residual):
                    value += load(residual, start + row, c)
                store(maximum(splat(0), value) if len(bias) else value, output, start + row, c)


@kernel
def _correlate(
    rows: np.ndarray,
    slopes: np.ndarray,
    table: np.ndarray,
    part: int,
    parts: int,
    total: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    take: np.ndarray,
    put: np.ndarray,
) -> None:
    """Add up the weight's gradient at every ``parts``-th tap."""
    for start in range(0, len(table), len(take)):
        for tap in range(part, len(total), parts):
            count = _pairs(table[start : start + len(take)], tap, len(rows), take, put)
            for first in range(0, count, _RUN):
                end = first + _RUN if first + _RUN < count else count
                inputs = paired_rows(rows, take[first:end], left)
                matmul_add(inputs.T, paired_rows(slopes[start:], put[first:end], right), total[tap])
