"""Sorting points into small, compact buckets, so that a search can skip most of them."""

import numpy as np
from numba import njit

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
    columns, index = _sort(points, _morton_codes(points, low, high - low, levels), 1 << levels)

    # A search looks at every bucket and into a few: the square root balances the two.
    size = 64 * max(1, round(len(index) ** 0.5 / 100))
    starts = np.arange(0, len(index), size)
    bounds = [extreme.reduceat(columns, starts, 1) for extreme in (np.minimum, np.maximum)]
    return columns, index, np.concatenate(bounds), size


@njit(cache=True, nogil=True, error_model="numpy")
def _morton_codes(
    points: np.ndarray, low: np.ndarray, extent: np.ndarray, levels: int
) -> np.ndarray:
    """Each point's cell, or -1. Each bit of the code halves the cells' longest side."""
    side = np.empty(3, np.float64)
    cells = np.empty(3, np.int64)
    spread = np.zeros((3, _AXIS_CELLS), np.int64)  # a cell's bits on one axis, in their places
    for axis in range(3):
        side[axis], cells[axis] = extent[axis], 1
    for level in range(levels):
        axis = 0 if side[0] >= side[1] else 1
        axis = axis if side[axis] >= side[2] else 2
        if cells[axis] == _AXIS_CELLS:
            break
        side[axis] /= 2
        cells[axis] *= 2
        for cell in range(cells[axis] - 1, -1, -1):
            spread[axis, cell] = spread[axis, cell >> 1] | (cell & 1) << (levels - 1 - level)

    scale = 1 / side[0], 1 / side[1], 1 / side[2]
    last = cells[0] - 1.0, cells[1] - 1.0, cells[2] - 1.0
    codes = np.empty(len(points), np.int64)
    for i in range(len(points)):
        code = 0
        for axis in range(3):
            place = (points[i, axis] - low[axis]) * scale[axis]
            place = place if place > 0 else 0.0
            place = place if place < last[axis] else last[axis]
            code |= spread[axis, np.uint32(place)] if np.isfinite(points[i, axis]) else -1
        codes[i] = code
    return codes


@njit(cache=True, nogil=True)
def _sort(points: np.ndarray, codes: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort that leaves out the code -1."""
    starts = np.zeros(cells + 1, np.int64)
    for code in codes:
        starts[code + 1] += code >= 0
    for cell in range(cells):
        starts[cell + 1] += starts[cell]
    columns = np.empty((3, starts[cells]), points.dtype)
    index = np.empty(starts[cells], np.int64)
    for i in range(len(points)):
        if codes[i] >= 0:
            place = np.uint64(starts[codes[i]])
            starts[codes[i]] += 1
            index[place] = i
            for axis in range(3):
                columns[axis, place] = points[i, axis]
    return columns, index
