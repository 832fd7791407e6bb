"""Redrawing the ragged cells of scanned walls as straight strokes."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from sparse_cmr3d.scans.raster import Raster
from sparse_cmr3d.scans.wings import wall_angle

MOST_WINGS = 4
# Cells.
BRIDGED = 5  # a shorter gap in a wall is a hole in the scan
SHORTEST, LONG = 8, 25
WAVER = 1.2  # a stroke's middle stays this close to the wall's
THINNEST, THICKEST = 2, 6
ALONG_X = np.array([[0, 1, 0]] * 3)  # connects cells along the first axis only


def strokes(cells: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """(N, 2) centres of cells of a size -> (S, 4, 2) rectangles, and (N,) the cells left over."""
    if len(cells) == 0:
        return np.empty((0, 4, 2)), np.empty(0, bool)
    angles: list[float] = []
    lengths = np.empty((0, len(cells)))
    angle = 0.0
    while angle not in angles and len(angles) < 2 * MOST_WINGS:
        angles += [angle, angle + np.pi / 2]
        lengths = np.vstack([lengths, *(_runs(cells @ _axes(a).T, size) for a in angles[-2:])])
        angle = wall_angle(cells[lengths.max(0) < LONG])

    # A cell belongs to the wing with the longest wall near it; there to the longer wall through
    # it and, at a corner, to both.
    raster = Raster.over(cells, size, margin=1)
    index = raster.index(cells)
    nearby = np.zeros((len(angles) // 2, np.prod(raster.shape)), np.int32)
    nearby[:, index] = lengths.reshape(-1, 2, len(cells)).max(1)
    nearby = ndimage.maximum_filter(nearby.reshape(-1, *raster.shape), (1, 7, 7))
    wings = nearby.reshape(len(nearby), -1)[:, index].argmax(0)

    rectangles, is_left = [np.empty((0, 4, 2))], np.ones(len(cells), bool)
    for number, angle in enumerate(angles):
        own = lengths[number] >= lengths[number ^ 1].clip(SHORTEST, 2 * THICKEST)
        if (own := own & (wings == number // 2)).any():
            found = list(_rectangles(cells[own] @ _axes(angle).T, size))
            rectangles.append(np.reshape(found, (-1, 4, 2)) @ _axes(angle))
            is_left &= ~own
    return np.vstack(rectangles), is_left


def _axes(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def _bridged(cells: np.ndarray, size: float) -> tuple[Raster, np.ndarray]:
    """The cells on a raster of their own, with the short gaps along x closed."""
    raster = Raster.over(cells, size, BRIDGED)
    mask = np.zeros(raster.shape, bool)
    mask.put(raster.index(cells), True)
    return raster, ndimage.binary_closing(mask, np.ones((BRIDGED, 1)))


def _runs(cells: np.ndarray, size: float) -> np.ndarray:
    """(N,) the length in cells of the row along x that each is part of."""
    raster, mask = _bridged(cells, size)
    runs = ndimage.label(mask, ALONG_X)[0].ravel()
    return np.bincount(runs)[runs[raster.index(cells)]]


def _rectangles(cells: np.ndarray, size: float) -> Iterator[np.ndarray]:
    """The (4, 2) strokes of walls that run along x."""
    raster, mask = _bridged(cells, size)
    x, y = raster.centers()
    walls = ndimage.label(mask, np.ones((3, 3)))[0]
    for number, (rows, columns) in enumerate(ndimage.find_objects(walls), 1):
        own = walls[rows, columns] == number
        if len(own) < SHORTEST:
            continue
        widths = own.sum(1)
        middles = own @ np.arange(own.shape[1]) / widths
        for start, stop in _straight(middles, 0, len(middles)):
            middle = y[columns.start] + np.median(middles[start:stop]) * size
            half = np.clip(np.median(widths[start:stop]) - 0.5, THINNEST, THICKEST) * size / 2
            left, right = x[rows][start] - size / 2, x[rows][stop - 1] + size / 2
            yield np.c_[[left, right, right, left], middle + half * np.array([-1, -1, 1, 1])]


def _straight(middles: np.ndarray, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Split a wall where it steps aside, until each length of it is straight."""
    own = middles[start:stop]
    if len(own) < 2 * SHORTEST or np.percentile(np.abs(own - np.median(own)), 85) <= WAVER:
        yield start, stop
        return
    drift = np.abs(np.cumsum(own - own.mean()))[SHORTEST - 1 : -SHORTEST]
    step = start + SHORTEST + int(drift.argmax())
    yield from _straight(middles, start, step)
    yield from _straight(middles, step, stop)
