"""A box around the object that a person points at: what is joined to it, short of the building."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.boxes import fit_boxes, turned

# Metres.
REACH = 3.0  # from the click
LONGEST = 3.5  # what is longer is several objects that touch
PATCH = 0.35  # if so, the box takes in only what is this close to the click
SKIN = 0.06  # points this close to the floor, a wall or the ceiling are part of it
VOXEL = 0.1  # for measuring surfaces
THINNEST = 0.04
LEGS = 0.25  # what ends this close to the floor stands on it: thin legs are seldom scanned
# Square metres.
WALL_AREA = 1.5
CEILING_AREA = 2.0
TOP_AREA = 0.4  # of a table


def fit_at(
    points: np.ndarray,
    click: np.ndarray,
    floor: float,
    taken: np.ndarray,
    hint: np.ndarray | None = None,
) -> np.ndarray:
    """(7,) for the object at a (3,) point of a levelled scan. ``taken`` are the (K, 7) others.

    ``hint`` is a model's box for it, which tells it from the things that it touches.
    """
    if click[2] < floor + SKIN:
        raise InputError("That is the floor: click on an object, or drag around it in the plan.")
    points = _surroundings(points, click, REACH, floor)
    walls = _walls(points, floor, click)
    others = [box for box in taken if not _inside(click[None], box)[0]]
    own = np.vstack([click, points[~walls & ~_in_any(points, others)]])
    finest = _cell(own, click)
    for cell in finest, 1.5 * finest, 2.5 * finest:  # a speck has come loose from something
        if np.ptp(joined := own[_pieces(own, cell) == 0], axis=0).max() > PATCH:
            break
    own = _off_its_support(joined, cell)
    if np.ptp(own[:, :2], axis=0).max() > LONGEST:
        own = own[np.abs(own - click).max(1) < PATCH]
    box = _box_around(own, floor, points, walls)
    if hint is None or 2 / 3 < box[3:6].prod() / hint[3:6].prod() < 3 / 2:
        return box
    own = np.vstack([click, points[_inside(points, hint, SKIN / 2)]])
    return _box_along(own, hint[6], floor if hint[2] - hint[5] / 2 < floor + LEGS else None)


def fit_within(points: np.ndarray, area: np.ndarray, floor: float, taken: np.ndarray) -> np.ndarray:
    """(7,) for the object in an area of the plan, given by two opposite corners as (2, 3).

    Nothing above the corners is taken in.
    """
    middle, half = area.mean(0), np.ptp(area[:, :2], axis=0) / 2
    points = _surroundings(points, middle, half.max() + 1.5, floor)
    walls = _walls(points, floor, None)
    free = (np.abs(points[:, :2] - middle[:2]) <= half).all(1) & (points[:, 2] < middle[2])
    for unwanted in _in_any(points, list(taken)), walls:
        if np.sum(free & ~unwanted) > 0.1 * free.sum():  # or else it is what is meant, like a door
            free &= ~unwanted
    if not free.any():
        raise InputError("There is nothing above the floor there.")
    own = points[free]
    pieces = _pieces(own, 2 * _cell(own, own.mean(0)))
    sizes = np.bincount(pieces)
    return _box_around(own[sizes[pieces] >= sizes.max() / 4], floor, points, walls)


def _surroundings(points: np.ndarray, spot: np.ndarray, reach: float, floor: float) -> np.ndarray:
    """The points near a spot that are between the floor and the ceiling."""
    for axis in 0, 1:
        points = points[np.abs(points[:, axis] - spot[axis]) < reach]
    points = points[(points[:, 2] > floor + SKIN) & (points[:, 2] < spot[2] + REACH)].astype(float)
    heights = np.sort(_voxels(points[points[:, 2] > floor + 2])[:, 2])
    ceiling = heights[_areas_from(heights) > CEILING_AREA].min(initial=np.inf)
    return points[points[:, 2] < ceiling - SKIN]


def _areas_from(heights: np.ndarray) -> np.ndarray:
    """For each of the sorted heights of voxels, the area of those that are level with it."""
    return (np.searchsorted(heights, heights + SKIN / 2) - np.arange(len(heights))) * VOXEL**2


def _voxels(points: np.ndarray) -> np.ndarray:
    """One point of each voxel, so that counting them measures area."""
    keys = np.floor(points / VOXEL).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    return points[np.unique(keys, return_index=True)[1]]


def _walls(points: np.ndarray, floor: float, click: np.ndarray | None) -> np.ndarray:
    """(N,) whether a point is on a large upright plane, other than the one that was clicked."""
    walls, voxels = np.zeros(len(points), bool), _voxels(points)
    angles = np.radians(np.arange(0, 180, 2))
    normals = np.c_[np.cos(angles), np.sin(angles)]
    for _ in range(8):
        if len(voxels) * VOXEL**2 < WALL_AREA:
            break
        # A Hough transform: every voxel votes for the planes through it.
        offsets = normals @ voxels[:, :2].T
        bins = ((offsets - offsets.min(1, keepdims=True)) / (SKIN / 2)).astype(int)
        votes = np.array([np.bincount(row, minlength=bins.max() + 2) for row in bins])
        votes = votes[:, :-1] + votes[:, 1:]
        angle, first = np.unravel_index(votes.argmax(), votes.shape)
        if votes.max() * VOXEL**2 < WALL_AREA / 2:
            break
        normal = normals[angle]
        offset = np.median(offsets[angle, np.isin(bins[angle], (first, first + 1))])
        voxels = voxels[np.abs(offsets[angle] - offset) > SKIN]
        if click is None or abs(click[:2] @ normal - offset) > SKIN:
            walls |= _on_wall(points, normal, offset, floor)
    return walls


def _on_wall(points: np.ndarray, normal: np.ndarray, offset: float, floor: float) -> np.ndarray:
    """(N,) the plane's points: all if it bounds the scan, or else those of its tall stretches."""
    across = points[:, :2] @ normal - offset
    on = np.abs(across) < SKIN
    for side in across, -across:
        if np.mean(side > 2 * SKIN) < 0.02:
            return side > -SKIN
    along = np.floor(points[:, :2] @ (-normal[1], normal[0]) / (2 * VOXEL))
    high = on & (points[:, 2] > floor + 1.1)
    filled = np.unique(np.c_[along[high], points[high, 2] // VOXEL], axis=0)
    stretches, layers = np.unique(filled[:, 0], return_counts=True)
    tall = stretches[layers > 4]
    is_long = len(tall) > 5  # the side of a wardrobe is not
    return on & is_long & np.isin(along, [tall - 1, tall, tall + 1])


def _inside(points: np.ndarray, box: np.ndarray, margin: float = 0.02) -> np.ndarray:
    return (np.abs(turned(points - box[:3], -box[6])) <= box[3:6] / 2 + margin).all(1)


def _in_any(points: np.ndarray, boxes: list[np.ndarray]) -> np.ndarray:
    inside = np.zeros(len(points), bool)
    for box in boxes:
        rows = np.flatnonzero(np.abs(points[:, 0] - box[0]) < np.hypot(box[3], box[4]) / 2 + 0.02)
        inside[rows] |= _inside(points[rows], box)
    return inside


def _cell(points: np.ndarray, spot: np.ndarray) -> float:
    """A size of cell at which the surfaces around a spot have no gaps."""
    nearest = points[np.linalg.norm(points - spot, axis=1).argsort()[:300]]
    spacing = np.median(KDTree(nearest).query(nearest, [6])[0])
    return float(np.clip(spacing, 0.035, 0.12))


def _pieces(points: np.ndarray, cell: float) -> np.ndarray:
    """(N,) numbers the sets of points whose cells touch. That of the first point is 0."""
    cell = max(cell, np.ptp(points, axis=0).max() / 250)
    cells = tuple(((points - points.min(0)) / cell).astype(int).T)
    filled = np.zeros([along.max() + 1 for along in cells], bool)
    filled[cells] = True
    pieces = ndimage.label(filled, np.ones((3, 3, 3)))[0][cells]
    return np.where(pieces == pieces[0], 0, pieces)


def _off_its_support(points: np.ndarray, cell: float) -> np.ndarray:
    """What is joined to the first point above a top, such as a table's, that lies all around it."""
    voxels = _voxels(points[points[:, 2] < points[0, 2] - SKIN])
    voxels = voxels[np.abs(voxels[:, :2] - points[0, :2]).max(1) < 0.8]
    heights = np.sort(voxels[:, 2])
    areas = _areas_from(heights)
    if areas.max(initial=0) < TOP_AREA:
        return points
    level = heights[areas.argmax()] + SKIN / 4
    top = voxels[np.abs(voxels[:, 2] - level) < SKIN / 2, :2]
    above = points[points[:, 2] > level + SKIN * 0.75]
    above = above[_pieces(above, cell) == 0]
    overhang = np.r_[above[:, :2].min(0) - top.min(0), top.max(0) - above[:, :2].max(0)]
    # A sofa's seat lies only in front of its back.
    if np.sum(overhang > VOXEL) < 3:
        return points
    return np.vstack([above, [*points[0, :2], level]])


def _box_around(own: np.ndarray, floor: float, points: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """The box of least area, square to the walls unless it is clearly askew."""
    yaws = np.radians(np.arange(-45, 45))
    sample = own[:: len(own) // 3000 + 1, None].repeat(len(yaws), 1)
    areas = np.ptp(turned(sample, -yaws)[..., :2], axis=0).prod(1)
    yaw = yaws[areas.argmin()] if areas.min() < 0.88 * areas[yaws == 0][0] else 0.0
    box = _box_along(own, yaw, None)

    offsets = turned(points - box[:3], -box[6])
    beside = (np.abs(offsets[:, :2]) < box[3:5] / 2 + 2 * VOXEL).all(1)
    # It faces away from what is high in it or beside it: its own back, or a wall.
    x, y = -(offsets[beside & (offsets[:, 2] > box[5] / 4), :2] / (box[3:5] + 4 * VOXEL)).sum(0)
    yaw += round(np.arctan2(y, x) / (np.pi / 2)) * np.pi / 2

    bottom = own[:, 2].min()
    support = points[beside & ~_inside(points, box) & (np.abs(points[:, 2] - bottom) < SKIN)]
    held = (walls & beside).any() or len(_voxels(support)) * VOXEL**2 > TOP_AREA / 4
    stands = bottom < floor + LEGS or (bottom < floor + 0.7 and not held)
    return _box_along(own, yaw, floor if stands else None)


def _box_along(own: np.ndarray, yaw: float, floor: float | None) -> np.ndarray:
    """The points' extent along a heading, and down to the floor if that is given."""
    if floor is not None:
        own = np.vstack([own, [*own[0, :2], floor]])
    box = fit_boxes(own, np.zeros(len(own), int), np.array([yaw]))[0].astype(float)
    return np.r_[box[:3], box[3:6].clip(THINNEST), yaw]
