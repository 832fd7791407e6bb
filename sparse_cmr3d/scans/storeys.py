"""The storeys of a levelled scan, and the levels of a storey that is split by a few steps."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.floors import (
    CELL,
    HEADROOM,
    PLATFORM,
    SMALLEST,
    STOREY,
    TALL,
    Floor,
    Spans,
    find_floors,
)
from sparse_cmr3d.scans.raster import Raster

# Metres.
LEVEL = 0.2  # floors that differ by less are one level
SLAB = 0.1  # points further under a floor than this belong to the storey below
REACH = 16  # cells from its floor, past which nothing belongs to an upper storey
# Square metres of floor in one piece.
GALLERY = 8.0  # a storey has more, or else a fifth of the floor that the one below has
ROOM = 150.0  # the floor of a smaller scan is taken to be flat


class Storey(NamedTuple):
    height: float  # of its lowest level
    raster: Raster
    floor: np.ndarray  # the raster's shape: the floor's height, or NaN far from it
    level: np.ndarray  # the raster's shape: counted from 0, the lowest

    def floor_under(self, points: np.ndarray) -> np.ndarray:
        """(N, 2+) -> (N,)"""
        if self.floor.size == 1:
            return np.full(len(points), self.height, np.float32)
        return self.floor.take(self.raster.index(points))


ONE_CELL = Raster(CELL, (0, 0), (np.zeros(1, int), np.zeros(1, int)))
GROUND = Storey(0.0, ONE_CELL, np.zeros((1, 1), np.float32), np.zeros((1, 1), int))


def find_storeys(points: np.ndarray) -> list[Storey]:
    """(N, 3) in metres, with z up and the lowest floor near 0 -> at least one, the lowest first."""
    if len(points) == 0:
        return [GROUND]
    raster = Raster.over(points, CELL, margin=1)
    spans = Spans.of(points, raster)
    cells, heights = spans.walkable()
    is_small = np.prod(raster.shape) * CELL**2 < ROOM
    if is_small and not _may_be_raised(heights[heights < spans.tops.max() - TALL]):
        return [GROUND]

    seen = heights < LEVEL
    if not seen.any():  # no floor was scanned: what comes nearest to it must do
        cells = spans.cells[spans.bottoms < spans.bottoms.min() + LEVEL]
        heights, seen = np.zeros(len(cells)), np.ones(len(cells), bool)
    storeys = _stack(Floor(0.0, cells[seen], heights[seen]), find_floors(spans, raster))
    if is_small and len(storeys) == len(storeys[0]) == 1:
        return [GROUND]
    return [_spread(levels, spans, raster, number == 0) for number, levels in enumerate(storeys)]


def storeys_of(points: np.ndarray, storeys: Sequence[Storey]) -> np.ndarray:
    """(N, 3+) -> (N,) the highest storey whose floor is under each point, or else the lowest."""
    numbers = np.zeros(len(points), np.intp)
    for number, storey in enumerate(storeys[1:], 1):
        if number == 1:
            cells, heights = storey.raster.index(points), points[:, 2] + SLAB
        numbers[heights >= storey.floor.take(cells)] = number
    return numbers


def _may_be_raised(heights: np.ndarray) -> bool:
    """Whether so much lies at one of these heights that it is worth looking for floors."""
    counts = np.bincount((heights[heights >= LEVEL] / (LEVEL / 2)).astype(int), minlength=64)
    areas = (counts[1:] + counts[:-1]) * CELL**2
    upstairs = areas[round(2 * STOREY / LEVEL) - 1 :]
    return bool(areas.max() >= PLATFORM or upstairs.max() >= SMALLEST)


def _stack(ground: Floor, floors: list[Floor]) -> list[list[Floor]]:
    """Each storey's levels, from the lowest floor and pieces of floor sorted by height."""
    storeys = [[ground]]
    heights = np.array([floor.height for floor in floors])
    breaks = np.flatnonzero(np.diff(heights, prepend=-np.inf) >= LEVEL)
    for start, end in pairwise([*breaks, len(floors)]):
        pieces, current = floors[start:end], storeys[-1]
        largest = max(pieces, key=lambda floor: floor.area)
        cells, own = (np.concatenate([piece[field] for piece in pieces]) for field in (1, 2))
        level = Floor(largest.height, cells, own)
        if own.min() < LEVEL:  # with all that slopes or drifts away from z = 0
            current[0] = Floor(0.0, np.r_[ground.cells, cells], np.r_[ground.heights, own])
        elif level.height < current[0].height + STOREY:
            if largest.area >= PLATFORM:
                current.append(level)
        else:
            area = sum(f.area for f in floors[start:] if f.height < level.height + STOREY)
            if largest.area >= GALLERY or area >= sum(f.area for f in current) / 5:
                storeys.append([level])
    return storeys


def _spread(levels: list[Floor], spans: Spans, raster: Raster, is_lowest: bool) -> Storey:
    """Carry the floor on under the furniture and the walls."""
    from scipy import ndimage

    floor = np.full(raster.shape, np.nan, np.float32)
    level = np.full(raster.shape, -1)
    for number, own in enumerate(levels):
        floor.put(own.cells, own.heights)
        level.put(own.cells, number)
    if len(levels) > 1:
        _flood(floor.ravel(), level.ravel(), spans, raster)
        for number, own in enumerate(levels):  # behind tall furniture, go by where things start
            cells = spans.cells[np.abs(spans.bottoms - own.height) < LEVEL / 2]
            cells = cells[level.take(cells) < 0]
            floor.put(cells, own.height)
            level.put(cells, number)
    distance, nearest = ndimage.distance_transform_edt(level < 0, return_indices=True)
    floor, level = floor[*nearest], level[*nearest]
    if not is_lowest:
        floor[distance > REACH] = np.nan
    return Storey(levels[0].height, raster, floor, level)


def _flood(floor: np.ndarray, level: np.ndarray, spans: Spans, raster: Raster) -> None:
    """Extend flat maps of the levels, in place, over furniture and up to the walls."""
    front = np.flatnonzero(level >= 0)
    occupied = np.bincount(spans.cells, minlength=len(level)) > 0
    for _ in range(REACH):
        source = np.tile(front, 4)
        cells = (front + raster.steps[[1, 3, 4, 6], None]).ravel()
        is_new = (level[cells] < 0) & occupied[cells]
        source, cells = source[is_new], cells[is_new]
        floor[cells], level[cells] = floor[source], level[source]
        front = np.unique(cells)
        front = front[np.isnan(spans.at(front, floor[front] + HEADROOM)[0])]
