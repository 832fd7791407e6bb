"""A scan's surfaces as small patches, spread evenly whatever its density, without strays."""

from typing import NamedTuple

import numpy as np

from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.scans.voxels import VoxelSums

SIZES = 0.25, 0.5, 1.0  # metres: the first that gives a typical patch enough points
PLANE_POINTS = 5  # the fewest that a plane is fitted to
SOLID_POINTS = 4  # a patch with as many is a surface, however dense the rest of the scan is


class Patches(NamedTuple):
    points: np.ndarray  # (P, 3) metres
    normals: np.ndarray  # (P, 3) of either sign; zero where the patch is not a plane
    size: float  # the side of a patch

    def turned(self, axes: np.ndarray) -> "Patches":
        """In the frame whose x, y and z are the rows of (3, 3) ``axes``."""
        return Patches(self.points @ axes.T, self.normals @ axes.T, self.size)

    def select(self, keep: np.ndarray) -> "Patches":
        return Patches(self.points[keep], self.normals[keep], self.size)


def find_patches(cloud: np.ndarray, scale: float = 1.0) -> Patches:
    """From (N, 3) float32 points, with ``scale`` metres to their unit.

    Far sparser parts, such as the street that a laser sees through a window, get none.
    """
    for size in SIZES:
        sums = VoxelSums(size / scale)
        voxels, counts = sums.add(cloud), sums.counts
        if 2 * counts[counts > PLANE_POINTS].sum() >= len(cloud):
            break
    means, normals = sums.means(), np.zeros((sums.count, 3))
    _fit_planes(cloud, voxels, means, counts, np.zeros((sums.count, 6)), normals)

    ordered = np.sort(counts)
    typical = ordered[np.searchsorted(ordered.cumsum(), len(cloud) / 2)]
    solid = np.flatnonzero(counts >= min(SOLID_POINTS, typical / 4))
    blocks = VoxelSums(4 * size / scale)
    block = blocks.add(means[solid])
    if (in_company := blocks.counts[block] >= 3).any():
        solid = solid[in_company]
    solid = solid[sums.keys[solid].argsort()]  # so that the order of the points does not matter
    return Patches(means[solid].astype(float) * scale, normals[solid], size)


@kernel
def _fit_planes(
    cloud: np.ndarray,
    voxels: np.ndarray,
    means: np.ndarray,
    counts: np.ndarray,
    scatter: np.ndarray,
    normals: np.ndarray,
) -> None:
    """A plane's normal is the main eigenvector of the adjugate of its points' scatter matrix."""
    for row in range(len(cloud)):
        v = voxels[row]
        x, y = cloud[row, 0] - means[v, 0], cloud[row, 1] - means[v, 1]
        z = cloud[row, 2] - means[v, 2]
        for column, product in enumerate((x * x, y * y, z * z, x * y, x * z, y * z)):
            scatter[v, column] += product
    for v in range(len(means)):
        xx, yy, zz = scatter[v, 0], scatter[v, 1], scatter[v, 2]
        xy, xz, yz = scatter[v, 3], scatter[v, 4], scatter[v, 5]
        a, b, c = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        d, e, f = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        minors, trace = a + b + c, xx + yy + zz
        wide = minors > 0.06 * trace * trace  # not a line
        thin = (xx * a + xy * d + xz * e) * trace < 0.15 * minors * minors
        if counts[v] >= PLANE_POINTS and wide and thin:
            p, q, r = (a, d, e) if a >= max(b, c) else (d, b, f) if b >= c else (e, f, c)
            for _ in range(2):
                p, q, r = a * p + d * q + e * r, d * p + b * q + f * r, e * p + f * q + c * r
                length = (p * p + q * q + r * r) ** 0.5
                p, q, r = p / length, q / length, r / length
            normals[v, 0], normals[v, 1], normals[v, 2] = p, q, r
