"""A grid over the plan of a scan."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

NEIGHBOURS = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y])


@dataclass(frozen=True)
class Raster:
    """Square cells. Rows and columns far from every point are left out, so distance is free."""

    size: float  # of a cell, in metres
    first: tuple[int, ...]  # the first cell's x and y, in cells from the origin
    slots: tuple[np.ndarray, ...]  # for each axis, from cells past the first to indices

    @classmethod
    def over(cls, points: np.ndarray, size: float, margin: int) -> Self:
        """For (N, 2+) points, with ``margin`` empty cells on each side of them."""
        first, slots = [], []
        for axis in 0, 1:
            cells = _cell(points[:, axis], size)
            first.append(int(cells.min()) - margin)
            used = np.bincount(cells - (first[-1] + margin)) > 0
            slots.append(np.cumsum(np.convolve(used, np.ones(2 * margin + 1)) > 0) - 1)
        return cls(size, tuple(first), tuple(slots))

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.slots[0][-1]) + 1, int(self.slots[1][-1]) + 1

    @property
    def steps(self) -> np.ndarray:
        """(8,) what to add to a cell's flat index to reach its neighbours."""
        return NEIGHBOURS @ (self.shape[1], 1)

    def index(self, points: np.ndarray) -> np.ndarray:
        """(N, 2+) -> (N,) flat indices. A point off the grid gets a cell of the margin."""
        x, y = (
            slots.take(_cell(points[:, axis], self.size) - self.first[axis], mode="clip")
            for axis, slots in enumerate(self.slots)
        )
        return x * self.shape[1] + y

    def centers(self) -> Iterator[np.ndarray]:
        """The x of each row of cells, then the y of each column."""
        for first, slots in zip(self.first, self.slots, strict=True):
            yield (first + np.flatnonzero(np.diff(slots, prepend=-1)) + 0.5) * self.size

    def positions(self, mask: np.ndarray) -> np.ndarray:
        """(M, 2) the centres of the cells that a mask picks."""
        pairs = zip(self.centers(), np.nonzero(mask), strict=True)
        return np.stack([centers[cells] for centers, cells in pairs], 1)


def roots(parents: np.ndarray) -> np.ndarray:
    """(N,) the root of each node of a forest, in which a root is its own parent."""
    while not np.array_equal(above := parents[parents], parents):
        parents = above
    return parents


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(count,) the lowest node that each is connected to by the edges from first to second.

    SciPy has this, but importing it takes longer than all the work on one room.
    """
    labels = np.arange(count)
    while (apart := labels[first] != labels[second]).any():
        first, second = labels[first[apart]], labels[second[apart]]
        np.minimum.at(labels, np.maximum(first, second), np.minimum(first, second))
        labels = roots(labels)
    return labels


def _cell(values: np.ndarray, size: float) -> np.ndarray:
    return np.floor(values * (1 / size)).astype(np.intp)
