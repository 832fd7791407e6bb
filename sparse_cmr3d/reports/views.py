"""A scan and its boxes, seen from above or from a corner, in one rectangle of a figure."""

from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from sparse_cmr3d.reports.canvas import DPI, PIXELS, write
from sparse_cmr3d.reports.cloud import Cloud
from sparse_cmr3d.reports.raster import render
from sparse_cmr3d.reports.style import MUTED, class_colors, printable
from sparse_cmr3d.structures.boxes import CORNER_PAIRS, corners, turned
from sparse_cmr3d.structures.detections import Detections

FROM_ABOVE = np.eye(3, dtype=np.float32)
MAX_LABELS = 400


class Area(NamedTuple):
    """Pixels, from the figure's bottom left."""

    left: int
    bottom: int
    width: int
    height: int


class View:
    """A parallel projection that fits (N, 3) ``points`` into ``area``.

    The rows of ``axes`` are right, up and towards the eye, as directions in the scene.
    """

    def __init__(self, figure: Figure, area: Area, axes: np.ndarray, points: np.ndarray) -> None:
        self.figure, self.area, self.axes = figure, area, axes
        flat = axes[:2] @ points.T if len(points) else np.zeros((2, 1))
        low, high = flat.min(1), flat.max(1)
        size = np.array([area.width, area.height])
        self.scale = float(((size - 40) / (high - low).clip(min=1)).min())  # pixels to a metre
        self.shift = area[:2] + size / 2 - self.scale * (low + high) / 2

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) in the scene -> (..., 2) pixels."""
        return points @ self.axes[:2].T * self.scale + self.shift

    def draw_points(self, cloud: Cloud) -> None:
        left, bottom, width, height = self.area
        pixels, nearness = self.project(cloud.points) - (left, bottom), cloud.points @ self.axes[2]
        image = render(pixels, nearness, cloud.highlighted(), width, height, self.scale)
        self.figure.figimage(image, left, bottom, origin="lower", zorder=0)

    def draw_boxes(self, found: Detections) -> None:
        """Wire frames, over a tint on their tops."""
        points = self.project(corners(found.boxes))
        colors = class_colors(len(found.classes))[found.labels]
        tops = PolyCollection(list(points[:, 4:]), facecolors=colors, alpha=0.08, transform=PIXELS)
        edges = LineCollection(
            list(points[:, CORNER_PAIRS].reshape(-1, 2, 2)),
            colors=colors.repeat(len(CORNER_PAIRS), 0),
            linewidths=float(np.clip(self.scale / 70, 0.8, 1.5)),
            capstyle="round",
            transform=PIXELS,
        )
        self.figure.add_artist(tops)
        self.figure.add_artist(edges)
        if len(found) > 1 and np.ptp(found.boxes[:, 6]) > 1e-3:  # not all at the walls' angle
            self._draw_headings(found.boxes, colors)

    def _draw_headings(self, boxes: np.ndarray, colors: np.ndarray) -> None:
        """An arrowhead on the front edge of each box's top."""
        shape = np.array([(1, 0, 0), (0, 0.8, 0), (0, -0.8, 0)])
        heads = shape * (boxes[:, 4] / 2).clip(max=0.1)[:, None, None]
        heads += (boxes[:, 3:6] * (0.5, 0, 0.5))[:, None]
        points = self.project(boxes[:, None, :3] + turned(heads, boxes[:, 6:]))
        self.figure.add_artist(PolyCollection(list(points), facecolors=colors, transform=PIXELS))

    def draw_labels(self, found: Detections, size: float, scores: bool) -> None:
        """Name each box where that covers no other name, the boxes of rare classes first."""
        labels, top_scores = found.labels, found.scores
        colors = class_colors(len(found.classes))
        tops = self.project(corners(found.boxes)[:, 4:])
        em = size * DPI / 72
        taken = np.empty((0, 4))  # centre and half size
        for box in np.lexsort((-top_scores, np.bincount(labels)[labels]))[:MAX_LABELS]:
            text = printable(found.classes[labels[box]], 24)
            text += f" {top_scores[box]:.2f}" if scores else ""
            half = np.array([0.29 * len(text) + 0.4, 0.75]) * em
            low, high = self.area[:2] + half, np.add(self.area[:2], self.area[2:]) - half
            for x, y in _spots(tops[box], half).clip(low, high):
                if (np.abs(taken[:, :2] - (x, y)) >= taken[:, 2:] + half).any(1).all():
                    taken = np.vstack([taken, [x, y, *half]])
                    plate = {"facecolor": colors[labels[box]], "linewidth": 0, "pad": size / 5}
                    write(self.figure, x, y, text, size, color="white", ha="center", bbox=plate)
                    break

    def draw_ruler(self) -> None:
        longest = self.area.width / 4 / self.scale
        power = 10 ** np.floor(np.log10(longest))
        metres = max(step * power for step in (1, 2, 5) if step * power <= longest)
        x, y, length = self.area.left + 20, self.area.bottom, metres * self.scale
        line = [(x, y + 5), (x, y), (x + length, y), (x + length, y + 5)]
        self.figure.add_artist(LineCollection([line], colors=MUTED, linewidths=1, transform=PIXELS))
        write(self.figure, x + length + 8, y + 3, f"{metres:g} m", 9, color=MUTED)


def from_corner(points: np.ndarray) -> np.ndarray:
    """Axes for looking down from +x and -y, with the longer side of ``points`` across the page."""
    deep = len(points) > 0 and np.ptp(points[:, 1]) > 1.15 * np.ptp(points[:, 0])
    azimuth, elevation = np.radians([65 if deep else 25, 52])
    right = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    eye = np.array([right[1], -right[0], np.tan(elevation)]) * np.cos(elevation)
    return np.array([right, np.cross(eye, right), eye], np.float32)


def outline(cloud: Cloud, *found: Detections) -> np.ndarray:
    """(N, 3): what a view must hold."""
    return np.vstack([cloud.points, *(corners(each.boxes).reshape(-1, 3) for each in found)])


def _spots(top: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Where the centre of a box's label may go, best first, given its top's (4, 2) corners."""
    by_height = top[np.argsort(-top[:, 1], kind="stable")]
    lift = np.array([0, half[1]])
    far_edge, near_edge = by_height[:2].mean(0), by_height[2:].mean(0)
    return np.array([far_edge + lift, top.mean(0), near_edge - lift, *by_height])
