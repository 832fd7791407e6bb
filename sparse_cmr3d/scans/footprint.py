"""The part of space that a building takes up. Points outside it are strays."""

from typing import NamedTuple, Self

import numpy as np

CELL = 0.2  # metres
MOST_CELLS = 5000  # along a side


class Footprint(NamedTuple):
    bounds: np.ndarray  # (2, 3): the lowest corner, and the highest
    cell: float
    covered: np.ndarray | None = None  # which cells of the plan it covers, if not all

    @classmethod
    def of(cls, boxes: np.ndarray) -> Self:
        """From the corners of (B, 2, 3) boxes."""
        bounds = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
        whole = cls(bounds, max(CELL, np.ptp(bounds, axis=0).max() / MOST_CELLS))
        if len(boxes) == 1:
            return whole
        covered = np.zeros(whole._cells(bounds)[1] + 2, bool)
        for box in boxes:
            (left, near), (right, far) = whole._cells(box)
            covered[left : right + 1, near : far + 1] = True
        return whole._replace(covered=covered)

    def select(self, rows: np.ndarray) -> np.ndarray:
        """Those of (N, 3+) rows, all within the bounds, that lie over it."""
        return rows if self.covered is None else rows[self.covered[*self._cells(rows).T]]

    def _cells(self, points: np.ndarray) -> np.ndarray:
        return ((points[:, :2] - self.bounds[0, :2]) / self.cell).astype(np.int32)
