"""Sparse convolution in Numba: a tile of output rows at a time, multiplying true pairs only.

Every sum has one owner and a fixed order, so results do not depend on the number of threads.
"""

import numpy as np
import torch
from numba import njit
from torch import Tensor
from torch.nn.functional import pad

from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, empty, zeros
from sparse_cmr3d.ops.cpu.codegen.matmul import matmul_add, matmul_add_at, paired
from sparse_cmr3d.ops.cpu.codegen.simd import LANES, load, maximum, splat, store
from sparse_cmr3d.ops.cpu.threads import run_parts

_TILE = 256  # rows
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
    rows, weights = _widened(features, step), _widened(weight, LANES, -inputs % step)
    width = weights.shape[2]
    weights = _paired(weights.reshape(-1, width)).reshape(taps, -1, width)
    output, index = empty(len(table), width, dtype=rows.dtype), as_array(table)
    shift = np.empty(0, np.float32) if bias is None else _widened(bias.float(), LANES)
    added = output[:0] if residual is None else _widened(residual.to(features.dtype), LANES)
    parts = min(2 * torch.get_num_threads(), len(table))

    def convolve(part: int) -> None:
        own = slice(len(index) * part // parts, len(index) * (part + 1) // parts)
        sums = empty(_TILE, width)
        _convolve(rows, weights, index[own], shift, added[own], output[own], sums)

    run_parts(convolve, parts)
    return as_tensor(output[:, :outputs])


def weight_gradient(features: Tensor, gradient: Tensor, table: Tensor) -> Tensor:
    if features.dtype not in _PRECISIONS:
        return NotImplemented
    rows, slopes, index = _widened(features, LANES), _widened(gradient, LANES), as_array(table)
    total = zeros(table.shape[1], rows.shape[1], slopes.shape[1])
    parts = min(torch.get_num_threads(), len(total))

    def correlate(part: int) -> None:
        left, right = (empty(_TILE, side.shape[1], dtype=side.dtype) for side in (rows, slopes))
        _correlate(rows, slopes, index, part, parts, total, left, right)

    run_parts(correlate, parts)
    return as_tensor(total[:, : features.shape[1], : gradient.shape[1]])


def _widened(tensor: Tensor, multiple: int, rows: int = 0) -> np.ndarray:
    """With zero columns up to a multiple, and so many zero rows."""
    columns = -tensor.shape[-1] % multiple
    if rows or columns:
        tensor = pad(tensor, (0, columns, 0, rows) if rows else (0, columns))
    return as_array(tensor)


@njit(cache=True, nogil=True)
def _paired(weights: np.ndarray) -> np.ndarray:
    return paired(weights)


@njit(cache=True, nogil=True)
def _pairs(tile: np.ndarray, tap: int, sources: int, take: np.ndarray, put: np.ndarray) -> int:
    """List the source and target rows of one tap's pairs, without a branch, and count them."""
    count = 0
    for row in range(len(tile)):
        source = tile[row, tap]
        take[count], put[count] = source, row
        count += (source >= 0) & (source < sources)
    return count


@njit(cache=True, nogil=True)
def _convolve(
    rows: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    bias: np.ndarray,
    residual: np.ndarray,
    output: np.ndarray,
    sums: np.ndarray,
) -> None:
    """An empty bias or residual stands for none."""
    take, put = np.empty(_TILE, np.int32), np.empty(_TILE, np.int32)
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


@njit(cache=True, nogil=True)
def _correlate(
    rows: np.ndarray,
    slopes: np.ndarray,
    table: np.ndarray,
    part: int,
    parts: int,
    total: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add up the weight's gradient at every ``parts``-th tap."""
    take, put = np.empty(_TILE, np.int32), np.empty(_TILE, np.int32)
    for start in range(0, len(table), _TILE):
        for tap in range(part, len(total), parts):
            count = _pairs(table[start : start + _TILE], tap, len(rows), take, put)
            for i in range(count):
                for c in range(0, left.shape[1], LANES):
                    store(load(rows, take[i], c), left, i, c)
                for c in range(0, right.shape[1], LANES):
                    store(load(slopes, start + put[i], c), right, i, c)
            matmul_add(paired(left[:count]).T, paired(right[:count]), total[tap])
