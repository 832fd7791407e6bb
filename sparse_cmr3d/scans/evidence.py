"""How much a scan looks like a room when it is stood one way up and read in one unit.

Scores are rough log odds, set by hand from what holds for rooms in general. Only their differences
matter. Tables are (values, scores), joined by straight lines.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sparse_cmr3d.scans.surfaces import ALONG, Surfaces, floor_level
from sparse_cmr3d.structures.frame import UPS, Frame, metres, nearest_axis

USUAL_UP = {"z": 0.0, "y": -0.7, "-y": -1.7, "x": -1.7, "-z": -2.2, "-x": -2.2}
USUAL_UNITS = {"m": 0.0, "mm": -0.5, "cm": -1.0, "ft": -1.5, "in": -2.0}
TILT = (3, 20), (0.0, -3.0)  # degrees: nearly all software levels its scans
CAMERA_UP = {"z": "-y", "-z": "y"}  # by the axis it looks along; z for the others

# In metres. A scan often stops short of the ceiling.
HEIGHT = (0.1, 0.5, 0.9, 1.3, 1.9, 3.4, 5, 8, 15, 50), (-20, -9, -4.5, -1.5, 0, 0, -2, -4, -7, -20)
LENGTH = (0.2, 1, 2, 3.5, 12, 100, 1000), (-9, -4, -1.2, 0, 0, -2, -6)
WIDTH = (0.3, 0.9, 1.4, 2), (-6, -3.5, -1, 0)
LID = (2.2, 2.5, 3.4, 4.2), (-4, -1, -1, -3)  # at other heights it is no ceiling, but a wall
CAMERA_HEIGHT = (0.05, 0.5, 0.9, 1.9, 3, 10), (-7, -1.5, 0, 0, -2, -4)
# The share, to a metre of height, of a room's small things; and of its seats, tops and shelves.
CLUTTER = (0, 0.9, 1.4, 2.2, 3.0, 5.0), (0.62, 0.62, 0.25, 0.13, 0.03, 0.0)
TOPS = (0.1, 0.4, 0.9, 1.15, 2.2, 3.0), (0.3, 1.1, 1.1, 0.17, 0.1, 0.0)


@dataclass(frozen=True)
class Stance:
    """A scan stood one way up. Lengths are in the file's units, and heights are above the floor."""

    vertical: np.ndarray  # (3,)
    floor: float  # along the vertical, from the surfaces' centre; with no floor, the lowest points
    floor_share: float  # of all the patches
    below: float  # the share of the patches beyond the floor
    floor_cover: float  # the share of the plan that has floor
    top_cover: float  # and that has something level high above it
    height: float  # of the lowest storey
    length: float
    width: float
    above: float  # the share of the patches in storeys above the lowest
    clutter: np.ndarray  # the heights of the patches that face none of the main axes
    tops: np.ndarray  # the heights of the level patches between the floor and the ceiling
    askew_upright: float  # the share of the planes among the clutter that are upright
    camera_up: str | None  # in a depth frame, the axis that is usually up
    camera_height: float

    @classmethod
    def of(cls, surfaces: Surfaces, axes: np.ndarray, view: str | None) -> Self:
        """Stand the surfaces with the last of the (3, 3) axes up."""
        points, normals = surfaces.points @ axes.T, np.abs(surfaces.normals @ axes.T)
        (*_, lowest), _ = bounds = np.percentile(points, (0.5, 99.5), 0)
        *sides, span = np.ptp(bounds, axis=0)
        flat, clutter = normals[:, 2] > ALONG, ~(normals > ALONG).any(1)
        band = float(np.clip(surfaces.reach, span / 30, span / 12))
        floor = floor_level(points[:, 2], flat, band)
        heights = points[:, 2] - (lowest if floor is None else floor)
        height = max(float(np.percentile(heights, 99.5)), surfaces.reach / 100)
        cell = max(2 * surfaces.reach, np.sqrt(np.prod(sides) / 400))
        cells = np.unique((points[:, :2] // cell) @ (1, 1e6), return_inverse=True)[1]
        slab = None if view else _slab(cells, heights, flat, height, band)
        height = slab or height
        inside = (heights > -band) & (heights < height + band)
        askew = normals[clutter & normals.any(1), 2]
        on_floor = flat & (np.abs(heights) < 1.5 * band)
        return cls(
            vertical=axes[2],
            floor=float(lowest) if floor is None else floor,
            floor_share=on_floor.sum() / max(inside.sum(), 1),
            below=np.mean(heights < -band),
            floor_cover=_cover(cells, on_floor),
            top_cover=_cover(cells, flat & (heights > 0.6 * height)),
            height=height,
            length=max(sides),
            width=min(sides),
            above=np.mean(heights > height + band) if slab else 0.0,
            clutter=heights[clutter & inside],
            tops=heights[flat & (heights > max(2 * band, height / 10)) & (heights < 0.8 * height)],
            askew_upright=np.sum(askew < 0.17) / (len(askew) + 30),
            camera_up=view and CAMERA_UP.get(view, "z"),
            camera_height=heights[0] - (surfaces.points[0] + surfaces.center) @ axes[2],
        )

    @property
    def up(self) -> str:
        return nearest_axis(self.vertical)

    @property
    def tilt(self) -> float:
        """In degrees."""
        return np.degrees(Frame(self.up, vertical=tuple(self.vertical)).tilt)

    def size_score(self, units: str) -> float:
        """0 for a scan as large as a room."""
        sizes = (self.height, HEIGHT), (self.length, LENGTH), (self.width, WIDTH)
        return sum(_by_size(size * metres(units), table) for size, table in sizes)

    def score(self, units: str) -> float:
        scale = metres(units)
        height = self.height * scale
        return (
            self._habit(scale)
            + USUAL_UNITS.get(units, 0)
            + self.size_score(units)
            # The floor lies under all of a room and nothing lies beyond it, as it does past doors
            # and windows. There is often no ceiling. Things that stand askew are still upright.
            + 1.0 * np.log(min(self.floor_share, 0.12) + 0.01)
            + 6.0 * self.floor_cover
            - 25.0 * min(self.below, 0.06)
            + self.top_cover * _by_size(height, LID)
            + 10.0 * self.askew_upright
            - 2.0 * (self.above > 0)
            # Furniture stands on the floor, at the heights that suit people.
            + 12.0 * _fit(self.clutter * scale, height, CLUTTER)
            + 2.0 * _fit(self.tops * scale, height, TOPS)
        )

    def _habit(self, scale: float) -> float:
        """How usual it is for a file to have this direction up."""
        if self.camera_up is None:
            return USUAL_UP[self.up] + np.interp(self.tilt, *TILT)
        # A camera is held above the floor, and more or less upright.
        flipped = 4 * (self.camera_up == "-y")  # game engines look along z with y up
        upright = np.interp(self.vertical @ UPS[self.camera_up], (-1, 0, 0.9), (flipped, 0, 9))
        return upright + _by_size(self.camera_height * scale, CAMERA_HEIGHT)


def _by_size(metres: float, table: tuple) -> float:
    return np.interp(np.log(max(metres, 1e-9)), np.log(table[0]), table[1])


def _fit(heights: np.ndarray, span: float, table: tuple) -> float:
    """The mean log of how much better the table explains the heights than an even spread does."""
    # Height past an ordinary ceiling earns nothing, or larger units would always fit better.
    even = np.interp(np.linspace(0, min(span, 3.2), 32), *table).mean()
    ratios = 0.9 * np.interp(heights, *table) / even + 0.1
    return np.log(ratios).sum() / (len(heights) + 30)


def _cover(cells: np.ndarray, chosen: np.ndarray) -> float:
    """The share of the plan's cells that hold a chosen patch. Barely scanned cells count less."""
    counts = np.bincount(cells)
    return np.average(np.bincount(cells, chosen) > 0, weights=np.minimum(counts, counts.mean() / 2))


def _slab(
    cells: np.ndarray, heights: np.ndarray, flat: np.ndarray, height: float, band: float
) -> float | None:
    """The height of the lowest level surface, well below the top, that spans the whole plan."""
    for level in np.arange(0.1 * height, 0.7 * height, max(band, height / 30)):
        near = flat & (np.abs(heights - level) < band)
        above = np.mean(heights > level + band)
        if level > 3 * band and above > 0.3 and _cover(cells, near) > 0.7:
            return float(np.median(heights[near]))
    return None
