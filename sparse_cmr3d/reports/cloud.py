"""Choosing and colouring the points to show, so that neither ceiling nor strays hide the room."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from sparse_cmr3d.detections import Detections
from sparse_cmr3d.ops.boxes import points_in_boxes
from sparse_cmr3d.reports.style import class_colors

HIGHEST_CUT = 2.2  # metres above the floor


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # (N, 3) float32
    colors: np.ndarray  # (N, 3) float32, 0 to 1
    boxed: np.ndarray  # (N,): inside some box
    floor: float
    cut: float  # the ceiling is above this height

    @classmethod
    def of(
        cls, points: np.ndarray, found: Detections, colors: np.ndarray | None, limit: int
    ) -> Self:
        """At most ``limit`` of the points. Without colours, those in a box get its class's."""
        rows = np.arange(min(len(points), limit))
        if len(points) > limit:
            rows = np.random.default_rng(0).choice(len(points), limit, replace=False)
        points = np.take(points, rows, 0).astype(np.float32)
        if len(points) == 0:
            return cls(points, points, np.zeros(0, bool), 0.0, HIGHEST_CUT)

        low, high = np.percentile(points[:: len(points) // 10_000 + 1], (1, 99), 0)
        floor, height = float(low[2]), float(high[2] - low[2])
        cut = floor + (min(height - 0.25, HIGHEST_CUT) if height > 1.9 else HIGHEST_CUT)
        margin = np.maximum(0.1 * (high - low), 0.3)
        near = np.flatnonzero(((points >= low - margin) & (points <= high + margin)).all(1))
        near = near[np.argsort(points[near, 0])]
        points, rows = points[near], rows[near]

        labels = _labels(points, found)
        boxed = labels >= 0
        if colors is None:
            rise = ((points[:, 2:] - floor) / HIGHEST_CUT).clip(0, 1)
            colors = (0.87, 0.88, 0.89) - np.sqrt(rise) * (0.2, 0.18, 0.14)
            colors[boxed] = 0.45 + 0.55 * class_colors(len(found.classes))[labels[boxed]]
        else:
            # Paler, so that the boxes stand out.
            colors = 0.15 + 0.85 * np.take(colors, rows, 0).clip(0, 1) ** 0.85
        return cls(points, colors.astype(np.float32), boxed, floor, cut)

    def select(self, mask: np.ndarray) -> Self:
        points, colors = self.points.compress(mask, 0), self.colors.compress(mask, 0)
        return replace(self, points=points, colors=colors, boxed=self.boxed[mask])

    def without_ceiling(self) -> Self:
        return self.select(self.points[:, 2] <= self.cut)

    def without_near_walls(self, towards_eye: np.ndarray) -> Self:
        """Lower what has no scan between it and the eye, whose direction on the floor is given."""
        if len(self.points) == 0:
            return self
        ground = self.points[:, :2] - [self.points[:, 0].min(), self.points[:, 1].min()]
        size = max(0.1, float(ground.max()) / 500)
        reach = 12  # in cells
        cells = (ground / size).astype(np.intp).T + reach
        filled = np.zeros(cells.max(1) + reach + 1, bool)
        filled[*cells] = True
        steps = np.outer(range(4, reach + 1), -towards_eye).round().astype(int)
        ahead = np.sum([np.roll(filled, step, (0, 1)) for step in steps], 0)
        return self.select(
            (ahead[*cells] > 1) | self.boxed | (self.points[:, 2] < self.floor + 0.3)
        )


def _labels(points: np.ndarray, found: Detections) -> np.ndarray:
    """(N,) the class of the smallest box around each point, or -1. The points are sorted by x."""
    labels = np.full(len(points), -1)
    found = found.select(np.argsort(-found.boxes[:, 3:6].prod(1)))
    x = points[:, 0].copy()
    for box, label in zip(found.boxes.astype(np.float32), found.labels, strict=True):
        radius = np.hypot(box[3], box[4]) / 2
        rows = slice(*np.searchsorted(x, (box[0] - radius, box[0] + radius)))
        inside = points_in_boxes(torch.from_numpy(points[rows]), torch.from_numpy(box[None]))
        labels[rows][inside[:, 0].numpy()] = label
    return labels
