"""Telling floors from the other level surfaces: table tops, beds, shelves and ceilings.

A floor has headroom, and walls and furniture rise from it. The others top what is beneath them.
"""

from typing import NamedTuple, Self

import numpy as np

from sparse_cmr3d.scans.raster import Raster, components

# Metres.
CELL, SLICE = 0.24, 0.04
THICKEST = 0.17  # of a level surface in one cell, with its noise and its slope
STEP = 0.09  # between neighbouring cells of one surface: more than a ramp, less than a stair
HEADROOM = 1.5
REACH = 0.26  # what goes on this far above or below a surface rises from it or holds it up
TALL = 0.7  # more than a bed's rail, a monitor or the side of a recess in a ceiling
STOREY = 2.0  # the least from one floor to another above it
# Square metres.
SMALLEST = 0.5
PLATFORM = 4.5  # more than a bed or a stair's landing


class Spans(NamedTuple):
    """The unbroken upright stretches of points in each cell, sorted by cell and then by height."""

    cells: np.ndarray  # (S,) flat indices into a raster
    bottoms: np.ndarray  # (S,)
    tops: np.ndarray  # (S,)

    @classmethod
    def of(cls, points: np.ndarray, raster: Raster) -> Self:
        slices = np.floor(points[:, 2] * (1 / SLICE)).astype(np.intp)
        lowest = slices.min()
        bits = int(slices.max() - lowest + 3).bit_length()
        keys = np.sort((raster.index(points) << bits) + (slices - lowest))
        ends = np.flatnonzero(np.diff(keys) > 2)  # one empty slice is no break
        starts, ends = keys[np.append(0, ends + 1)], keys[np.append(ends, -1)]
        bottoms, tops = ((key % (1 << bits) + lowest + 0.5) * SLICE for key in (starts, ends))
        return cls(starts >> bits, bottoms, tops)

    def walkable(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells and the heights of the level spans that have headroom."""
        covered = (np.diff(self.cells) == 0) & (self.bottoms[1:] - self.tops[:-1] < HEADROOM)
        thickness = self.tops - self.bottoms
        rows = np.flatnonzero((thickness < THICKEST) & ~np.append(covered, False))
        # A thin slab's two faces make one span, and the floor is the upper.
        return self.cells[rows], self.tops[rows] - np.minimum(thickness[rows], SLICE) / 2

    def at(self, cells: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bottom and the top of the span through each height in its cell, or NaN."""
        rows = np.searchsorted(_order(self.cells, self.bottoms), _order(cells, heights)) - 1
        hit = (self.cells[rows] == cells) & (self.bottoms[rows] <= heights)
        hit &= self.tops[rows] >= heights
        return np.where(hit, self.bottoms[rows], np.nan), np.where(hit, self.tops[rows], np.nan)


class Floor(NamedTuple):
    """A connected piece of floor."""

    height: float  # the median
    cells: np.ndarray  # (C,)
    heights: np.ndarray  # (C,)

    @property
    def area(self) -> float:
        return len(self.cells) * CELL**2


def find_floors(spans: Spans, raster: Raster) -> list[Floor]:
    """The lowest first."""
    cells, heights = spans.walkable()
    around = cells + raster.steps[:, None]  # (8, C)
    surface = _connect(cells, heights, around[:4])

    def count(marked: np.ndarray) -> np.ndarray:
        return np.bincount(surface, marked.sum(0), len(cells))

    bottoms, tops = spans.at(around, heights + REACH)
    standing = bottoms > heights - REACH
    rising, tall = count(standing), count(standing & (tops > heights + TALL))
    passing = count(bottoms <= heights - REACH)
    # The walls of the storey below end under the slab, short of this surface.
    ends = spans.at(around, heights - REACH)[1] - heights
    beneath = count((ends > -STEP) & (ends < REACH))
    sizes = np.bincount(surface, minlength=len(cells))
    is_floor = (rising > 1.5 * beneath) & (4 * rising > passing) & (8 * tall > rising) & (tall > 3)
    is_floor &= sizes * CELL**2 >= SMALLEST

    rows = np.flatnonzero(is_floor[surface])
    rows = rows[np.argsort(surface[rows], kind="stable")]
    pieces = np.split(rows, sizes[is_floor].cumsum())[:-1]
    floors = [Floor(float(np.median(heights[own])), cells[own], heights[own]) for own in pieces]
    return sorted(_without_fragments(floors, raster), key=lambda floor: floor.height)


def _without_fragments(floors: list[Floor], raster: Raster) -> list[Floor]:
    """Drop small pieces beside a large one at another height.

    They are worktops that hide a wall's foot, or the ceiling below, seen through a gap in the scan.
    """
    large = [_order(floor.cells, floor.heights) for floor in floors if floor.area >= PLATFORM]
    order = np.sort(np.concatenate([[], *large]))
    steps = np.outer((1, 2, 3), raster.steps).ravel()
    bands = np.array([-STOREY, -THICKEST, THICKEST, HEADROOM])

    def is_fragment(floor: Floor) -> bool:
        around = _order(floor.cells[:, None] + steps, floor.heights[:, None])
        ends = np.searchsorted(order, around[..., None] + bands)
        return bool((ends[..., 1::2] > ends[..., ::2]).any())

    return [floor for floor in floors if floor.area >= PLATFORM or not is_fragment(floor)]


def _connect(cells: np.ndarray, heights: np.ndarray, around: np.ndarray) -> np.ndarray:
    """(C,) a number for each surface: neighbouring cells at one height share it."""
    order, wanted = _order(cells, heights), _order(around, heights)
    other = np.searchsorted(order, wanted - STEP).clip(max=len(cells) - 1)
    linked = np.abs(order[other] - wanted) <= STEP
    return components(len(cells), np.nonzero(linked)[1], other[linked])


def _order(cells: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """One number that sorts by cell, then by height."""
    return cells * 1e4 + heights
