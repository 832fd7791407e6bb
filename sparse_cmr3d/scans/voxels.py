"""The mean point of each voxel, in one pass."""

import numpy as np

from sparse_cmr3d.ops.cpu.jit import kernel

BITS = 21  # of a voxel's key, for each axis; points out of that range share the rim
HALF = 1 << BITS - 1


class VoxelSums:
    """Sums rows by voxel as they are added. Voxels are numbered in the order of their first rows.

    The grid is that of `ops.voxels.voxelize`. Memory grows with the voxels, not with the rows.
    """

    def __init__(self, size: float, columns: int = 3) -> None:
        self.size, self.count = size, 0
        self._table = np.empty(0, np.int32)
        self._keys = np.empty(0, np.int64)
        self._sums = np.empty((0, 1 + columns))

    @property
    def keys(self) -> np.ndarray:
        """(V,) int64, which sort by x, then y, then z."""
        return self._keys[: self.count].copy()

    @property
    def counts(self) -> np.ndarray:
        """(V,) the rows in each voxel."""
        return self._sums[: self.count, 0].copy()

    def means(self) -> np.ndarray:
        """(V, C) float32."""
        sums = self._sums[: self.count]
        means = np.empty(sums[:, 1:].shape, np.float32)
        _divide(sums, means)
        return means

    def add(self, rows: np.ndarray) -> np.ndarray:
        """(N, C) rows that start with x, y and z -> (N,) the voxel of each."""
        rows = np.ascontiguousarray(rows, np.float32)
        self._reserve(self.count + len(rows))
        keys, voxels = voxel_keys(rows, self.size), np.empty(len(rows), np.int32)
        known, self.count = self.count, _number(keys, self._table, self._keys, self.count, voxels)
        if known:
            self._sums.resize((self.count, self._sums.shape[1]), refcheck=False)
        else:
            self._sums = np.zeros((self.count, self._sums.shape[1]))
        _add_rows(rows, voxels, self._sums)
        return voxels

    def _reserve(self, count: int) -> None:
        if 3 * count <= 2 * len(self._table):
            return
        keys = self.keys
        self._table = np.zeros(1 << (3 * count // 2).bit_length(), np.int32)
        self._keys = np.empty(2 * len(self._table) // 3 + 1, np.int64)
        _number(keys, self._table, self._keys, 0, np.empty(len(keys), np.int32))


def voxel_keys(rows: np.ndarray, size: float) -> np.ndarray:
    """(N, 3+) float32 rows -> the (N,) keys of their voxels."""
    keys = np.empty(len(rows), np.int64)
    _find_keys(rows, np.float32(1 / size), keys)
    return keys


def voxel_means(values: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3+) float32 rows that start with x, y and z -> each voxel's mean row, and its first row.

    The grid is that of `ops.voxels.voxelize`. Voxels come in the order of their first rows.
    """
    sums = VoxelSums(size, values.shape[1])
    newest = np.maximum.accumulate(sums.add(values))
    return sums.means(), np.flatnonzero(np.diff(newest, prepend=-1))


@kernel
def _find_keys(rows: np.ndarray, scale: np.float32, keys: np.ndarray) -> None:
    for row in range(len(rows)):
        key = 0
        for axis in range(3):
            cell = min(max(np.floor(rows[row, axis] * scale), -HALF), HALF - 1)
            key = key << BITS | int(cell) + HALF
        keys[row] = key


@kernel
def _number(
    keys: np.ndarray, table: np.ndarray, known: np.ndarray, count: int, numbers: np.ndarray
) -> int:
    """Look each key up among the ``count`` known, and add it if it is new. 0 is an empty slot."""
    shift = 64
    while 1 << 64 - shift < len(table):
        shift -= 1
    for row in range(len(keys)):
        key = keys[row]
        slot = key * 0x1E3779B97F4A7C15 >> shift & len(table) - 1
        while table[slot] and known[table[slot] - 1] != key:
            slot = slot + 1 & len(table) - 1
        if not table[slot]:
            known[count] = key
            count += 1
            table[slot] = count
        numbers[row] = table[slot] - 1
    return count


@kernel
def _add_rows(rows: np.ndarray, voxels: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(rows)):
        voxel = voxels[row]
        sums[voxel, 0] += 1
        for column in range(rows.shape[1]):
            sums[voxel, 1 + column] += rows[row, column]


@kernel
def _divide(sums: np.ndarray, means: np.ndarray) -> None:
    for voxel in range(len(means)):
        for column in range(means.shape[1]):
            means[voxel, column] = sums[voxel, 1 + column] / sums[voxel, 0]
