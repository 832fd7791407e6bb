"""Cutting a levelled scan into pieces that a model can take, each standing on its own floor."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.storeys import GROUND, SLAB, Storey, find_storeys, storeys_of
from sparse_cmr3d.scans.wings import wall_angle
from sparse_cmr3d.structures.boxes import turned
from sparse_cmr3d.structures.scan import FEWEST_POINTS

# Metres.
HEIGHT = 3.5  # above the floor: no object of an ordinary room reaches higher
UNDER_FLOOR = 0.25  # points lower than this are reflections
UPRIGHT = 0.3, 2.2  # between these heights there is neither floor nor ceiling
ROOM_SIDE, ROOM_AREA = 12.0, 90.0  # a scan within both is one tile
GAP = 0.08  # of empty space right across the scan, as inside a wall: no object spans it
STRIDE = 0.64  # offsets are multiples of it, so that a tile keeps the scan's coarsest voxels


class Tiling(NamedTuple):
    side: float  # the longest
    overlap: float  # an object no longer than this is whole in some tile


POINT_TILES = Tiling(7.0, 3.0)  # for a model that draws a fixed number of points
VOXEL_TILES = Tiling(11.5, 2.5)
JUNCTION_TILES = Tiling(7.5, 2.5)  # in place of one of those, where wings meet
ASKEW = np.radians(8)  # walls that differ by more are different wings'


class Tile(NamedTuple):
    rows: np.ndarray  # (N,) its points, in the scan's order
    offset: np.ndarray  # (3,) float32: a spot on its floor, which becomes the origin
    bounds: np.ndarray  # (2, 3): the lowest and the highest x, y and z that it covers
    core: np.ndarray  # (2, 2): the part of the plan that it sees better than any other tile does
    turn: float = 0.0  # the yaw of its walls

    def local(self, points: np.ndarray) -> np.ndarray:
        """The scan's (N, 3) points -> the tile's own, as a model takes them."""
        own = points.take(self.rows, 0)
        if self.offset.any():
            own -= self.offset
        return turned(own, np.float32(-self.turn)) if self.turn else own

    def to_scan(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 7) boxes among the `local` points -> in the scan."""
        centers = turned(boxes[:, :3], np.float32(self.turn)) + self.offset
        return np.hstack([centers, boxes[:, 3:6], boxes[:, 6:] + self.turn])


def cut(points: np.ndarray, voxel: float | None = None, height: float = HEIGHT) -> list[Tile]:
    """(N, 3) -> one tile for a room, and none where there are too few points for an object.

    ``voxel`` is the model's, if it works on voxels; if not, tiles are smaller. Points more than
    ``height`` above their floor are in no tile.
    """
    tiling = VOXEL_TILES if voxel else POINT_TILES
    bounds = np.array([[-np.inf, -np.inf, -UNDER_FLOOR], [np.inf, np.inf, height]])
    storeys, tiles = find_storeys(points), []
    for number, rows in _levels(points, storeys, height):
        whole = Tile(rows, np.zeros(3, np.float32), bounds, bounds[:, :2])
        for tile in _cut(points, whole, tiling):
            if storeys[0] is GROUND and tile is whole:  # a room is left where it is
                return [tile]
            parts = _grid(points, tile, JUNCTION_TILES) if voxel else [tile]
            placed = [_place(part, points[part.rows], storeys[number:], voxel) for part in parts]
            if len(placed) > 1 and np.ptp([part.turn for part in placed]) < ASKEW:
                placed = [_place(tile, points[tile.rows], storeys[number:], voxel)]
            tiles += placed
    return tiles


def within(boxes: np.ndarray, bounds: np.ndarray, slack: float = 0.0) -> np.ndarray:
    """(K,) whether the centre of each of (K, 7) boxes lies in (2, 2) or (2, 3) bounds."""
    centers = boxes[:, : bounds.shape[1]]
    return ((centers >= bounds[0] - slack) & (centers < bounds[1] + slack)).all(1)


def _levels(
    points: np.ndarray, storeys: list[Storey], height: float
) -> Iterator[tuple[int, np.ndarray]]:
    """For each level of each storey: the storey's number, and the rows of the level's points."""
    if storeys[0] is GROUND:
        yield 0, np.flatnonzero((points[:, 2] > -UNDER_FLOOR) & (points[:, 2] < height))
        return
    from scipy import ndimage

    numbers = storeys_of(points, storeys)
    for number, storey in enumerate(storeys):
        rows = np.flatnonzero(numbers == number)
        cells, heights = storey.raster.index(points[rows, :2]), points[rows, 2]
        for level in np.unique(storey.level):
            # One cell more all round, so that both levels have all of the wall between them.
            floor = np.where(storey.level == level, np.nan_to_num(storey.floor, nan=np.inf), np.inf)
            above = heights - ndimage.minimum_filter(floor, 3).take(cells)
            yield number, rows[(above > -UNDER_FLOOR) & (above < height)]


def _place(tile: Tile, points: np.ndarray, storeys: list[Storey], voxel: float | None) -> Tile:
    """Stand a tile on its floor and square to its walls, given its points and its storey on up."""
    extent = np.array([(values.min(), values.max()) for values in points.T[:2]], float).T
    floor = np.median(storeys[0].floor_under(points))
    steps = np.array([STRIDE, STRIDE, voxel or 0.01])
    offset = np.round([*extent.mean(0), floor] / steps) * steps

    bounds = tile.bounds + np.array([0, 0, floor])
    if storeys[0].level.any():  # the rest of the plan is another level's
        bounds[:, :2] = extent
    if len(storeys) > 1:
        overhead = np.nan_to_num(storeys[1].floor_under(points), nan=np.inf)
        bounds[1, 2] = min(bounds[1, 2], np.median(overhead) - SLAB)

    heights = points[:, 2] - floor
    turn = wall_angle(points[(heights > UPRIGHT[0]) & (heights < UPRIGHT[1]), :2])
    return Tile(tile.rows, offset.astype(np.float32), bounds, tile.core, turn)


def _cut(points: np.ndarray, whole: Tile, tiling: Tiling) -> Iterator[Tile]:
    """Along empty gaps while there are any, and then on a grid."""
    if len(rows := whole.rows) < FEWEST_POINTS:
        return
    plan = [points[rows, axis] for axis in (0, 1)]
    sides = np.array([np.ptp(values) for values in plan], float)
    if sides.max() <= ROOM_SIDE and sides.prod() <= ROOM_AREA:
        yield whole
        return
    for axis, values in enumerate(plan):
        ordered = np.sort(values)
        gaps = np.flatnonzero(np.diff(ordered) > GAP)
        if len(gaps) > sides[axis]:  # one to a metre: these lie between the rows of a coarse grid
            gaps = np.flatnonzero(np.diff(ordered) > tiling.overlap)
        if len(gaps):
            middles = (ordered[gaps].astype(float) + ordered[gaps + 1]) / 2
            parts = np.split(np.argsort(np.searchsorted(middles, values), kind="stable"), gaps + 1)
            for part, span in zip(parts, _spans(whole.bounds, axis, middles), strict=True):
                yield from _cut(points, Tile(rows[part], whole.offset, span, span[:, :2]), tiling)
            return
    yield from _grid(points, whole, tiling)


def _grid(points: np.ndarray, whole: Tile, tiling: Tiling) -> list[Tile]:
    strips = _strips(points, whole, 0, tiling)
    return [tile for strip in strips for tile in _strips(points, strip, 1, tiling)]


def _strips(points: np.ndarray, whole: Tile, axis: int, tiling: Tiling) -> Iterator[Tile]:
    """Overlapping, along an axis."""
    values, margin = points[whole.rows, axis], tiling.overlap / 2
    low, high = float(values.min()) + margin, float(values.max()) - margin
    count = max(1, int(np.ceil((high - low) / (tiling.side - tiling.overlap))))
    # Rounded, so that a little noise moves no seam.
    seams = np.round(np.linspace(low, high, count + 1)[1:-1] / (STRIDE / 2)) * (STRIDE / 2)
    for core in _spans(whole.core, axis, seams):
        bounds = whole.bounds.copy()
        bounds[:, axis] = np.add(core[:, axis], (-margin, margin)).clip(*bounds[:, axis])
        rows = whole.rows[(values >= bounds[0, axis]) & (values < bounds[1, axis])]
        if len(rows) >= FEWEST_POINTS:
            yield Tile(rows, whole.offset, bounds, core)


def _spans(bounds: np.ndarray, axis: int, cuts: np.ndarray) -> Iterator[np.ndarray]:
    for ends in pairwise([bounds[0, axis], *cuts, bounds[1, axis]]):
        span = bounds.copy()
        span[:, axis] = ends
        yield span
