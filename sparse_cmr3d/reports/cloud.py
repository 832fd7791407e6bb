"""Choosing and colouring the points to show, so that neither ceiling nor strays hide the room."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparse_cmr3d.reports.style import class_colors
from sparse_cmr3d.scans.level import Levelled
from sparse_cmr3d.scans.voxels import voxel_means
from sparse_cmr3d.structures.boxes import corners, turned
from sparse_cmr3d.structures.detections import Detections

HIGHEST_CUT = 2.2  # metres above the floor
FINE_VOXEL = 0.02  # metres
MOST_REFINED, MOST_READ = 150_000, 2_000_000  # points


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # (N, 3) float32
    colors: np.ndarray  # (N, 3) float32, 0 to 1
    labels: np.ndarray  # (N,): the class of the box that a point is in, or -1
    floor: float
    cut: float  # the ceiling is above this height

    @classmethod
    def of(
        cls, points: np.ndarray, found: Detections, colors: np.ndarray | None, limit: int
    ) -> Self:
        """At most ``limit`` of the points. Those without colours are grey, darker with height."""
        rows = np.arange(min(len(points), limit))
        if len(points) > limit:
            rows = np.random.default_rng(0).choice(len(points), limit, replace=False)
        points = np.take(points, rows, 0).astype(np.float32)
        if len(points) == 0:
            return cls(points, points, np.zeros(0, int), 0.0, HIGHEST_CUT)

        low, high = np.percentile(points[:: len(points) // 10_000 + 1], (1, 99), 0)
        floor, height = float(low[2]), float(high[2] - low[2])
        cut = floor + (min(height - 0.25, HIGHEST_CUT) if height > 1.9 else HIGHEST_CUT)
        margin = np.maximum(0.1 * (high - low), 0.3)
        bounds = np.vstack([low - margin, high + margin, corners(found.boxes).reshape(-1, 3)])
        near = np.flatnonzero(((points >= bounds.min(0)) & (points <= bounds.max(0))).all(1))
        near = near[np.argsort(points[near, 0])]
        points, rows = points[near], rows[near]

        if colors is None:
            rise = ((points[:, 2:] - floor) / HIGHEST_CUT).clip(0, 1)
            colors = (0.86, 0.87, 0.89) - np.sqrt(rise) * (0.42, 0.38, 0.32)
        else:
            colors = np.take(colors, rows, 0).clip(0, 1)
        return cls(points, colors.astype(np.float32), _labels(points, found), floor, cut)

    def highlighted(self) -> np.ndarray:
        """(N, 3) colours: pale, except that a point in a box takes on its class's."""
        grey, boxed = self.colors @ np.full((3, 1), 1 / 3, np.float32), self.labels >= 0
        colors = 0.48 + 0.28 * self.colors + 0.2 * grey
        tints = 0.45 + 0.55 * class_colors(self.labels.max(initial=0) + 1)[self.labels[boxed]]
        colors[boxed] = tints * (0.78 + 0.22 * grey[boxed])
        return colors

    def select(self, mask: np.ndarray) -> Self:
        points, colors = self.points.compress(mask, 0), self.colors.compress(mask, 0)
        return replace(self, points=points, colors=colors, labels=self.labels[mask])

    def without_ceiling(self) -> Self:
        return self.select(self.points[:, 2] <= self.cut)

    def without_near_walls(self) -> Self:
        """Lower the walls that hide a room from +x and -y: those with scan only behind them."""
        if len(self.points) == 0:
            return self
        ground = self.points[:, :2] - [self.points[:, 0].min(), self.points[:, 1].min()]
        size = max(0.1, float(ground.max()) / 500)
        reach = 12  # in cells
        cells = (ground / size).astype(np.intp).T + reach
        filled = np.zeros(cells.max(1) + reach + 1, bool)
        filled[*cells] = True
        hiding = np.zeros_like(filled)
        for axis, towards_eye in ((0, 1), (1, -1)):
            in_front, behind = (
                sum(np.roll(filled, -way * step, axis) for step in range(4, reach + 1)) > 1
                for way in (towards_eye, -towards_eye)
            )
            hiding |= behind & ~in_front
        low = self.points[:, 2] < self.floor + 0.3
        return self.select(~hiding[*cells] | low | (self.labels >= 0))


def finer(scan: Levelled) -> tuple[np.ndarray, np.ndarray | None]:
    """A room's points and colours in more detail than the model took, where its scan has more."""
    read = scan.scan.without_zeros()
    has_more = read.faces is None and len(read.points) > 1.5 * len(scan.points) > 0
    if not has_more or len(scan.points) > MOST_REFINED:
        return scan.points, scan.colors
    rows = slice(None, None, len(read.points) // MOST_READ + 1)
    values = scan.frame.to_model(read.points[rows])
    if read.colors is not None:
        values = np.hstack([values, read.colors[rows] / 255])
    # What levelling removed stays out, and what the thinning missed stays in.
    near = np.isin(_cells(values), _cells(scan.points))
    kept = scan.points if scan.colors is None else np.hstack([scan.points, scan.colors])
    means = voxel_means(np.vstack([values[near, : kept.shape[1]], kept]), FINE_VOXEL)[0]
    return means[:, :3], None if scan.colors is None else means[:, 3:]


def _cells(points: np.ndarray) -> np.ndarray:
    """(N,) a number for the 10 cm cube that each point is in."""
    return np.floor(points[:, :3].clip(-1e4, 1e4) * 10).astype(np.int64) @ (1 << 40, 1 << 20, 1)


def _labels(points: np.ndarray, found: Detections) -> np.ndarray:
    """(N,) the class of the smallest box around each point, or -1. The points are sorted by x."""
    labels = np.full(len(points), -1)
    found = found.select(np.argsort(-found.boxes[:, 3:6].prod(1)))
    x = points[:, 0].copy()
    for box, label in zip(found.boxes.astype(np.float32), found.labels, strict=True):
        radius = np.hypot(box[3], box[4]) / 2
        rows = slice(*np.searchsorted(x, (box[0] - radius, box[0] + radius)))
        x_in, y_in, z_in = (np.abs(turned(points[rows] - box[:3], -box[6])) <= box[3:6] / 2).T
        labels[rows][x_in & y_in & z_in] = label
    return labels
