"""Sorting points into small, compact buckets, so that a search can skip most of them."""

import math

import numpy as np

from sparse_cmr3d.ops.cpu.jit import kernel

_SAMPLE = 256  # points that decide the extent of the grid
_AXIS_CELLS = 1024


def bucket_points(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Order the finite ones of (N, 3) points along a Morton curve, and cut it into buckets.

    Returns their (3, n) coordinates, their (n,) indices, the buckets' (6, buckets) lower and upper
    bounds, and the number of points in a full bucket.
    """
    # The grid spans the bulk of the points. Strays fall into its outer cells and cannot stretch it.
    sample = points[:: max(1, len(points) // _SAMPLE)]
    sample = np.sort(sample[np.isfinite(sample).all(1)], 0).astype(np.float64)
    trim = len(sample) // 64
    low, high = sample[[trim, -1 - trim]] if len(sample) else np.zeros((2, 3))
    levels = max(1, len(points).bit_length() - 3)
    codes, counts = np.empty(len(points), np.int64), np.zeros((1 << levels) + 1, np.int64)
    _count_cells(points, low, *_grid(high - low, levels), codes, counts)
    total = len(points) - counts[0]
    columns, index = np.empty((3, total), points.dtype), np.empty(total, np.int64)
    _sort(points, codes, counts.cumsum() - counts[0], columns, index)

    # A search looks at every bucket and into a few: the square root balances the two.
    size = 64 * max(1, round(len(index) ** 0.5 / 100))
    starts = np.arange(0, len(index), size)
    bounds = [extreme.reduceat(columns, starts, 1) for extreme in (np.minimum, np.maximum)]
    return columns, index, np.concatenate(bounds), size


def _grid(extent: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Along each axis: cells to a unit, the last cell, and each cell's bits in a Morton code.

    Each bit of the code halves the cells' longest side.
    """
    sides, spread = extent.tolist(), np.zeros((3, _AXIS_CELLS), np.int64)
    cells = [1, 1, 1]
    for bit in reversed(range(levels)):
        axis = sides.index(max(sides))
        if cells[axis] == _AXIS_CELLS:
            break
        halves = spread[axis, : cells[axis], None] | (0, 1 << bit)
        sides[axis], cells[axis] = sides[axis] / 2, halves.size
        spread[axis, : halves.size] = halves.ravel()
    return np.array([1 / side if side else 0.0 for side in sides]), np.array(cells) - 1.0, spread


@kernel
def _count_cells(
    points: np.ndarray,
    low: np.ndarray,
    scale: np.ndarray,
    last: np.ndarray,
    spread: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Each point's code, -1 if it is not finite, and from -1 up how many have each."""
    for i in range(len(points)):
        code = 0
        for axis in range(3):
            place = (points[i, axis] - low[axis]) * scale[axis]
            place = place if place > 0 else 0.0
            place = place if place < last[axis] else last[axis]
            code |= spread[axis, np.uint32(place)] if math.isfinite(points[i, axis]) else -1
        codes[i] = code
        counts[code + 1] += 1


@kernel
def _sort(
    points: np.ndarray,
    codes: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    index: np.ndarray,
) -> None:
    """A counting sort that leaves out the code -1."""
    for i in range(len(points)):
        if codes[i] >= 0:
            place = np.uint64(starts[codes[i]])
            starts[codes[i]] += 1
            index[place] = i
            for axis in range(3):
                columns[axis, place] = points[i, axis]
