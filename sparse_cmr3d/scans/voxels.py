"""The mean point of each voxel, in one pass."""

import numpy as np
from numba import njit


def voxel_means(values: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3+) float32 rows that start with x, y and z -> each voxel's mean row, and its first row.

    The grid is that of `ops.voxels.voxelize`. Voxels come in the order of their first rows.
    """
    sums, first = _sum_voxels(np.ascontiguousarray(values, np.float32), np.float32(1 / size))
    return (sums[:, 1:] / sums[:, :1]).astype(np.float32), first


@njit(cache=True, nogil=True)
def _sum_voxels(values: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    bits = 1
    while 1 << bits < 2 * len(values):
        bits += 1
    table = np.full(1 << bits, -1, np.int32)
    keys, first = np.empty(len(values), np.int64), np.empty(len(values), np.int64)
    sums, count = np.zeros((len(values), 1 + values.shape[1])), 0
    for row in range(len(values)):
        key = 0
        for axis in range(3):
            key = key << 21 | int(np.floor(values[row, axis] * scale)) & 0x1FFFFF
        slot = (key * 0x1E3779B97F4A7C15 >> 64 - bits) & len(table) - 1
        while table[slot] >= 0 and keys[table[slot]] != key:
            slot = slot + 1 & len(table) - 1
        if table[slot] < 0:
            table[slot], keys[count], first[count] = count, key, row
            count += 1
        sums[table[slot], 0] += 1
        for column in range(values.shape[1]):
            sums[table[slot], 1 + column] += values[row, column]
    return sums[:count], first[:count]
