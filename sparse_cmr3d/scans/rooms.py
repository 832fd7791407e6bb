"""Dividing a storey into rooms, at its walls and doorways.

Walls are what stands higher than furniture does. The space between them is divided by a watershed
on the distance to the nearest wall, and two parts stay apart only if a doorway is all they share.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sparse_cmr3d.scans.raster import Raster, roots

# Cells.
MARGIN = 16
SPECK = 3  # so few on their own are a lamp or a plant, and no wall
# Metres.
CELL, SLICE = 0.08, 0.1
LOW = 0.7  # a room's floor, or its beds and seats, are seen under this height
LOW_WALL = 1.1  # what ends lower is furniture, however little of the walls was scanned
DOOR = 2.2  # a lintel starts lower, and a beam higher
WARDROBE = 2.35  # what ends lower, under a ceiling that it does not reach, is furniture
HIGH_WALL = 2.7  # higher walls count as this high
RAGGED = 0.45  # a wall's scanned top may be this much lower than those around it
AROUND = 7.0  # the side of the square that is looked at for this
NARROWEST = 0.7  # a room is wider
OPENINGS = 2.4  # two rooms that share more than this in all are one
# A door, and an arch: its greatest width, and that as a share of the narrower room's.
DOORWAYS = (1.2, 0.82), (2.0, 0.5)
# Square metres.
SMALLEST = 0.9
NOOK = 2.0  # a smaller space is a room only if it is walled in
SHADOW = 4.0  # a smaller hole in the scan is part of the room around it
GLIMPSE = 7.0  # a smaller space without walls was only seen through a door


class FloorPlan(NamedTuple):
    """The maps have the raster's shape."""

    raster: Raster
    rooms: np.ndarray  # each cell's room, or -1
    walls: np.ndarray  # with gaps for the doorways
    numbers: range  # of its rooms: at least one

    def rooms_of(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 2+) -> (K,) the room at each position, or else the nearest."""
        if len(self.numbers) == 1:
            return np.full(len(boxes), self.numbers.start)
        inside = self.rooms >= 0
        tree = KDTree(self.raster.positions(inside), balanced_tree=False, compact_nodes=False)
        return self.rooms[inside][tree.query(boxes[:, :2])[1]]

    def areas(self) -> np.ndarray:
        """In square metres, for each of `numbers`."""
        cells = np.bincount(self.rooms[self.rooms >= 0], minlength=self.numbers.stop)
        return cells[self.numbers.start :] * CELL**2


def find_rooms(points: np.ndarray, first: int = 0) -> FloorPlan:
    """From a storey's (N, 3) points, whose z is the height above the floor."""
    raster = Raster.over(points if len(points) else np.zeros((1, 2)), CELL, MARGIN)
    slices = np.floor(points[:, 2] / SLICE).astype(np.intp).clip(0, 31)
    columns = np.zeros(raster.shape, np.uint32)  # a bit for each slice that holds a point
    np.bitwise_or.at(columns.ravel(), raster.index(points), (1 << slices).astype(np.uint32))

    barriers, upright = _barriers(columns)
    low = _slices(columns, 0, LOW) > 0
    floor_seen = np.count_nonzero(columns & 1) > np.count_nonzero(low) / 3
    scanned = _scanned(columns > 0, 3 if floor_seen else 2 * MARGIN - 1)
    clearance = ndimage.distance_transform_edt(scanned & ~barriers) * CELL
    # Only the ceiling is seen over a cupboard, or beyond a wall that stops short of it.
    entered = _scanned(low, 3) if floor_seen else scanned
    roomy = entered & (2 * clearance > NARROWEST)
    regions = _absorb(
        _watershed(clearance, raster), ndimage.maximum_filter(upright, 5), entered, roomy
    )
    inside = regions > 0
    found, numbers = np.unique(regions[inside], return_index=True)
    order = np.full(regions.max() + 1, -1)
    order[found[numbers.argsort()]] = first + np.arange(len(found))

    # A lintel parts two rooms, but is not drawn.
    walls = barriers & (_slices(columns, 0.3, 1.9) >= 3)
    return FloorPlan(raster, order[regions], walls, range(first, first + max(1, len(found))))


def without_specks(mask: np.ndarray, largest: int) -> np.ndarray:
    """A map without its groups of ``largest`` cells or fewer."""
    groups = ndimage.label(mask, np.ones((3, 3)))[0]
    return mask & (np.bincount(groups.ravel()) > largest)[groups]


def _slices(columns: np.ndarray, low: float, high: float) -> np.ndarray:
    """How many slices between two heights hold a point."""
    return np.bitwise_count(columns & (1 << round(high / SLICE)) - (1 << round(low / SLICE)))


def _barriers(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells of walls and lintels, and of all upright surfaces that rise above low furniture."""
    # The highest of three slices in a row: a ceiling, level or sloping, fills two at most.
    rising = columns & columns << 1 & columns << 2
    tops = np.frexp(rising)[1] * np.float32(SLICE)
    upright = _slices(rising, LOW_WALL, DOOR + 2 * SLICE) > 0

    def mean_top(mask: np.ndarray) -> np.ndarray:
        total, count = (
            ndimage.uniform_filter(values * mask, round(AROUND / CELL))
            for values in (np.minimum(tops, HIGH_WALL), np.float32(1))
        )
        return total / count.clip(min=1e-6)

    # Of what stands upright, walls are the higher part. They leave no gap under a ceiling.
    usual = mean_top(upright & (tops > mean_top(upright) - SLICE / 10))
    has_gap = (np.frexp(columns)[1] * SLICE - tops > 2.5 * SLICE) & (tops < WARDROBE)
    is_high = (tops > usual - RAGGED) & ~has_gap
    # However low, a surface is a wall if the scan ends at it.
    unseen = ndimage.label(columns == 0)[0]
    is_outer = ndimage.maximum_filter(unseen == unseen[0, 0], 5)
    return without_specks(upright & (is_high | is_outer), SPECK), upright


def _scanned(occupied: np.ndarray, gap: int) -> np.ndarray:
    """With gaps of fewer cells than ``gap``, and the shadows of the furniture, filled in."""
    scanned = ndimage.minimum_filter(ndimage.maximum_filter(occupied, gap), gap)
    holes = ndimage.label(~scanned)[0]
    is_shadow = np.bincount(holes.ravel()) * CELL**2 < SHADOW
    is_shadow[holes[0, 0]] = False
    return scanned | is_shadow[holes]


def _watershed(clearance: np.ndarray, raster: Raster) -> np.ndarray:
    """Number the spaces that meet only at doorways, from 1. Cells with no clearance get 0."""
    free = np.flatnonzero(clearance)
    # Each cell climbs to a peak. Ranks settle ties, so that no two cells climb to each other.
    ranks = np.zeros(clearance.size, np.intp)
    cells = np.append(0, free[clearance.take(free).argsort(kind="stable")])
    ranks[cells] = np.arange(len(cells))
    uphill = np.arange(len(cells))
    for step in raster.steps[[1, 3, 4, 6]]:  # not diagonally, which would pass through a wall
        uphill[1:] = np.maximum(uphill[1:], ranks[cells[1:] + step])
    peaks, basins = np.unique(roots(uphill), return_inverse=True)
    basins = basins[ranks].reshape(clearance.shape)

    pairs, sides = _borders(basins)
    saddles = clearance.take(sides).min(1)
    order = np.argsort(-saddles, kind="stable")
    highest = np.sort(np.unique(pairs[order] @ (len(peaks), 1), return_index=True)[1])
    widest, parents = clearance.take(cells[peaks]).tolist(), list(range(len(peaks)))
    for pair, saddle in zip(pairs[order[highest]].tolist(), saddles[order[highest]], strict=True):
        lower, higher = sorted(_root(parents, basin) for basin in pair)
        if all(saddle > min(width / 2, share * widest[lower]) for width, share in DOORWAYS):
            parents[lower] = higher
    return roots(np.array(parents))[basins]


def _absorb(
    regions: np.ndarray, by_wall: np.ndarray, entered: np.ndarray, roomy: np.ndarray
) -> np.ndarray:
    """Join each region that is no room to the neighbour that it is most open to, or drop it."""
    count = regions.max() + 1
    rim = (regions > 0) & ndimage.maximum_filter(regions == 0, 3)
    masks = entered, roomy, rim, rim & by_wall
    totals = np.stack([np.bincount(regions[mask], minlength=count) for mask in masks], 1)
    areas, middles, rims, walled = totals.T  # in cells

    def is_room(region: int, smallest: float, walls: float) -> bool:
        area = areas[region] * CELL**2
        is_enclosed = area >= GLIMPSE or walled[region] >= walls * rims[region]
        return area >= smallest and middles[region] > 0 and is_enclosed

    openings: dict[int, Counter[int]] = defaultdict(Counter)
    for (a, b), cells in Counter(map(tuple, _borders(regions)[0].tolist())).items():
        openings[a][b] = openings[b][a] = cells

    parents = np.arange(count)
    waiting = sorted(openings, key=lambda region: -areas[region])
    while waiting:
        if not (shared := openings[region := waiting.pop()]):
            continue
        other, cells = shared.most_common(1)[0]
        if not is_room(region, NOOK, walls=0.5) or cells * CELL > OPENINGS:
            parents[region] = other
            totals[other] += totals[region]
            for third, cells in openings.pop(region).items():
                del openings[third][region]
                if third != other:
                    openings[third][other] = openings[other][third] = openings[other][third] + cells
            waiting.insert(0, other)

    # The rest are the insides of walls and cupboards, or were seen through a window.
    kept = np.array([False] + [is_room(region, SMALLEST, walls=0.3) for region in range(1, count)])
    parents = roots(parents)
    if count > 1 and not kept[parents].any():
        kept[parents[1 + areas[1:].argmax()]] = True
    return np.where(kept[parents], parents, 0)[regions]


def _borders(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(B, 2) the labels, lower first, and (B, 2) the cells, wherever two labels above 0 touch."""
    flat, sides = labels.ravel(), []
    for step in 1, labels.shape[1]:
        before, after = flat[:-step], flat[step:]
        cells = np.flatnonzero((before != after) & (before > 0) & (after > 0))
        sides.append(np.c_[cells, cells + step])
    return np.sort(flat[np.vstack(sides)]), np.vstack(sides)


def _root(parents: list[int], node: int) -> int:
    while parents[node] != node:
        parents[node] = node = parents[parents[node]]
    return node
