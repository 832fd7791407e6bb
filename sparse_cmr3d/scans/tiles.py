"""Cutting a levelled scan into pieces the size of a room."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.level import FLOOR_VOXELS, voxel_size
from sparse_cmr3d.scans.sampling import voxel_keys
from sparse_cmr3d.scans.surfaces import floor_level
from sparse_cmr3d.structures.scan import FEWEST_POINTS

# Metres.
ROOM_SIDE, ROOM_AREA = 12.0, 90.0  # a scan within both is one tile
TILE, OVERLAP = 7.0, 3.0  # an object no longer than the overlap is whole in some tile
GAP = 0.08  # of empty space right across the scan, as inside a wall: no object spans it
UNDER_FLOOR = 0.25  # points lower than this are reflections


class Tile(NamedTuple):
    rows: np.ndarray  # (N,) its points, in the scan's order
    offset: np.ndarray  # (3,) float32: subtract it to bring them to the origin
    bounds: np.ndarray  # (2, 2): the lowest and the highest x and y that it covers
    core: np.ndarray  # (2, 2): the part that it sees better than any other tile does


def cut(points: np.ndarray) -> list[Tile]:
    """(N, 3) -> one tile for a room, and none where there are too few points for an object."""
    everywhere = np.array([[-np.inf, -np.inf], [np.inf, np.inf]])
    return list(_cut(points, np.arange(len(points)), everywhere))


def within(boxes: np.ndarray, bounds: np.ndarray, slack: float = 0.0) -> np.ndarray:
    """(K,) whether the centre of each of (K, 7) boxes lies in (2, 2) bounds."""
    return ((boxes[:, :2] >= bounds[0] - slack) & (boxes[:, :2] < bounds[1] + slack)).all(1)


def _cut(points: np.ndarray, index: np.ndarray, bounds: np.ndarray) -> Iterator[Tile]:
    if len(index) < FEWEST_POINTS:
        return
    plan = [points[index, axis] for axis in (0, 1)]
    sides = np.array([np.ptp(values) for values in plan], float)
    if sides.max() <= ROOM_SIDE and sides.prod() <= ROOM_AREA:
        yield _tile(points, index, bounds, bounds)
        return
    for axis, values in enumerate(plan):
        ordered = np.sort(values)
        gaps = np.flatnonzero(np.diff(ordered) > GAP)
        if len(gaps) > sides[axis]:  # one to a metre: these lie between the rows of a coarse grid
            gaps = np.flatnonzero(np.diff(ordered) > OVERLAP)
        if len(gaps):
            middles = (ordered[gaps].astype(float) + ordered[gaps + 1]) / 2
            parts = np.split(np.argsort(np.searchsorted(middles, values), kind="stable"), gaps + 1)
            for part, span in zip(parts, _spans(bounds, axis, middles), strict=True):
                yield from _cut(points, index[part], span)
            return
    for strip, strip_core in _strips(points, index, bounds, 0):
        for part, core in _strips(points, strip, strip_core, 1):
            reach = (core + np.array([[-0.5], [0.5]]) * OVERLAP).clip(*bounds)
            yield _tile(points, part, reach, core)


def _strips(
    points: np.ndarray, index: np.ndarray, bounds: np.ndarray, axis: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The points and the core of each of the overlapping strips along an axis."""
    values = points[index, axis]
    low, high = float(values.min()) + OVERLAP / 2, float(values.max()) - OVERLAP / 2
    count = max(1, int(np.ceil((high - low) / (TILE - OVERLAP))))
    for core in _spans(bounds, axis, np.linspace(low, high, count + 1)[1:-1]):
        start, end = core[:, axis]
        strip = index[(values >= start - OVERLAP / 2) & (values < end + OVERLAP / 2)]
        if len(strip) >= FEWEST_POINTS:
            yield strip, core


def _spans(bounds: np.ndarray, axis: int, cuts: np.ndarray) -> Iterator[np.ndarray]:
    for ends in pairwise([bounds[0, axis], *cuts, bounds[1, axis]]):
        span = bounds.copy()
        span[:, axis] = ends
        yield span


def _tile(points: np.ndarray, index: np.ndarray, bounds: np.ndarray, core: np.ndarray) -> Tile:
    if len(points) > FLOOR_VOXELS:  # even it out as if it had been scanned alone
        own = points[index].astype(float)
        keys = voxel_keys(own, voxel_size(own)[0])
        index = index[np.sort(np.unique(keys, return_index=True)[1])]
    # Models measure height from the lowest points, so those below this tile's floor must go.
    heights = points[index, 2]
    floor = floor_level(heights, np.ones(len(index), bool), 0.05)
    if floor is not None:
        index = index[heights > floor - UNDER_FLOOR]
    offset = np.array([*np.median(points[index, :2], 0), 0], np.float32)
    return Tile(index, offset, bounds, core)
