"""The surfaces of a scan whose units and orientation are not known yet."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from sparse_cmr3d.scans.sampling import thin, voxel_means
from sparse_cmr3d.structures.frame import UPS, nearest_axis

POOL = 400_000  # points that neighbours are found among: enough for a whole floor
PATCHES = 10_000
NEIGHBOURS = 12
SPARSE = 1000  # fewer points than this make for patches as large as furniture
ALONG = np.cos(np.radians(15))  # a normal this close to a direction lies along it


class Surfaces(NamedTuple):
    """Small patches, spread evenly over the scan whatever its density, without strays."""

    center: np.ndarray  # (3,) in the file's coordinates
    points: np.ndarray  # (P, 3) from the centre
    normals: np.ndarray  # (P, 3) of either sign; zero where the patch is not a plane
    reach: float  # the radius of a typical patch

    @property
    def sparse(self) -> bool:
        return len(self.points) < SPARSE


def find_surfaces(points: np.ndarray) -> Surfaces | None:
    """From (N, 3) float64 points. None if they are too few to have any."""
    pool = thin(points, POOL)
    center = np.median(pool, 0)
    pool = pool - center
    # Most of a laser scan lies by the scanner, so the first size comes out too small.
    for _ in range(2):
        if (size := _voxel_size(pool)) > 0:
            pool = voxel_means(pool, size)
    if len(pool) < NEIGHBOURS or size == 0:
        return None
    tree = KDTree(pool, balanced_tree=False, compact_nodes=False)
    distance, index = tree.query(pool[:PATCHES], NEIGHBOURS // (2 if len(pool) < SPARSE else 1))
    reach = float(np.median(distance[:, -1]))
    patches = pool[index[distance[:, -1] <= 4 * reach]]
    offsets = patches - patches.mean(1, keepdims=True)
    spread, directions = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    planar = spread[:, 0] < 0.2 * spread[:, 1]
    return Surfaces(center, patches[:, 0], directions[:, :, 0] * planar[:, None], reach)


def _voxel_size(points: np.ndarray) -> float:
    """A small part of the thinnest extent, which is about the height of a room or a whole floor."""
    some = thin(points, 20_000)
    radius = np.linalg.norm(some, axis=1)
    some = some[radius <= 2 * np.percentile(radius, 90)]
    if len(some) < 2:
        return 0.0
    directions = np.linalg.eigh(np.cov(some.T))[1]
    thinnest, _, widest = np.sort(np.ptp(np.percentile(some @ directions, (2, 98), 0), axis=0))
    return max(thinnest / 50, min(widest / 100, thinnest / 25), widest / 50_000)


def main_axes(normals: np.ndarray) -> np.ndarray:
    """(3, 3): the perpendicular directions that most surfaces face, one to a row."""
    normals = normals[normals.any(1)]
    if len(normals) == 0:
        return np.eye(3)
    support = (np.abs(normals[:200] @ normals[:2000].T) > ALONG).sum(1)
    first = mean_normal(normals, normals[support.argmax()])
    x = np.cross(first, np.eye(3)[np.abs(first).argmin()])
    x /= np.linalg.norm(x)
    turn = wall_angle(normals @ np.stack([x, np.cross(first, x), first]).T)
    second = np.cos(turn) * x + np.sin(turn) * np.cross(first, x)
    return np.stack([first, second, np.cross(first, second)])


def mean_normal(normals: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Move a direction to the middle of the normals that lie along it."""
    for degrees in 15, 8, 5:
        cosine = normals @ direction
        total = (np.sign(cosine) * (np.abs(cosine) > np.cos(np.radians(degrees)))) @ normals
        if total.any():
            direction = total / np.linalg.norm(total)
    return direction


def wall_angle(normals: np.ndarray) -> float:
    """The yaw, within 45 degrees of 0, that most upright surfaces have, up to a quarter turn."""
    x, y, z = normals.T
    upright = np.hypot(x, y) > 3 * np.abs(z)
    if not upright.any():
        return 0.0
    # At four times its angle, a normal is the same for all four walls of a room.
    angles = 4 * np.arctan2(y[upright], x[upright])
    counts, edges = np.histogram(angles % (2 * np.pi), 36, (0, 2 * np.pi))
    best = edges[(np.roll(counts, 1) + counts + np.roll(counts, -1)).argmax()] + np.pi / 36
    for _ in range(4):
        weights = np.exp(8 * np.cos(angles - best))
        best = np.arctan2(weights @ np.sin(angles), weights @ np.cos(angles))
    return float(best / 4)


def floor_level(heights: np.ndarray, flat: np.ndarray, band: float) -> float | None:
    """The lowest large level surface, ``band`` thick, with no more than strays below it.

    ``flat`` marks those of the (N,) heights that may be part of it.
    """
    levels = np.sort(heights[flat & (heights <= np.median(heights))])
    sizes = np.searchsorted(levels, levels + band) - np.arange(len(levels))
    large = np.flatnonzero(sizes >= max(0.01 * len(heights), 0.25 * sizes.max(initial=0)))
    if len(large) == 0:
        return None
    start = levels[large[0]]
    level = float(np.median(levels[(levels >= start) & (levels <= start + 2 * band)]))
    return level if np.mean(heights < level - 2 * band) < 0.1 else None


def view_direction(surfaces: Surfaces) -> str | None:
    """For one depth frame with its camera at the origin, the axis that the camera looks along."""
    name = nearest_axis(surfaces.center)
    points = surfaces.points + surfaces.center
    depth = points @ UPS[name]
    distance = np.linalg.norm(points, axis=1)
    ahead = depth > 0.5 * distance
    if ahead.mean() < 0.99:
        return None
    image = np.delete(points[ahead], "xyz".index(name[-1]), 1) / depth[ahead, None]
    # A room that merely lies away from the origin is off the camera's axis, or all far away,
    # or has surfaces that a camera would see edge on.
    on_axis = image.min(0).max() < 0 < image.max(0).min() and np.ptp(image, axis=0).min() > 0.4
    near, far = np.percentile(depth, (1, 99))
    planar = surfaces.normals.any(1)
    edge_on = planar & (np.abs(np.sum(surfaces.normals * points, 1)) < 0.15 * distance)
    if not on_axis or near > 0.7 * far or edge_on.sum() > 0.1 * planar.sum():
        return None
    # A camera sees one surface along each ray; a room seen from outside has two or more.
    pixels = (image / np.ptp(image, axis=0) * np.sqrt(len(image)) / 1.5).round() @ (1, 1e4)
    order = np.lexsort((depth[ahead], pixels))
    steps = np.diff(np.log(depth[ahead][order]))[np.diff(pixels[order]) == 0]
    return name if len(steps) > 20 and np.mean(steps > 0.1) < 0.1 else None
