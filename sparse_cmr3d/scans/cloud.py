"""The points that a scan's frame is found from: centred, in float32, and not too many."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sparse_cmr3d.scans.patches import Patches, find_patches
from sparse_cmr3d.scans.sampling import move, surface
from sparse_cmr3d.scans.voxels import VoxelSums
from sparse_cmr3d.structures.scan import Scan

MOST_POINTS = 2_000_000
MESH_POINTS = 50_000  # the fewest that a mesh is sampled with
REACH = 100  # times the radius that holds nine points in ten: those beyond it are strays
EVEN = 0.06  # metres between the points of an evened cloud


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # (N, 3) float32: the file's, less the centre, times the stretch
    center: np.ndarray  # (3,) in the file's coordinates
    stretch: np.ndarray  # (3,) gives all axes one unit
    reach: float  # no point is further from the centre, along any axis
    is_thinned: bool = False
    _patches: dict[float, Patches] = field(default_factory=dict)

    @classmethod
    def of(cls, scan: Scan, stretch: np.ndarray, areas: np.ndarray) -> "Cloud":
        """``areas`` are those of a mesh's faces, once stretched."""
        if not areas.any():
            step = 1 + (len(scan.points) - 1) // MOST_POINTS
            return cls._centred(scan.points[::step], stretch, step > 1)

        def sampled(count: float) -> "Cloud":
            parts = surface(scan, areas * (count / areas.sum()))
            points = np.vstack([points for points, _ in parts])
            return cls._centred(points[:: 1 + len(points) // (2 * MOST_POINTS)], stretch, False)

        rough = sampled(MESH_POINTS)
        wanted = areas.sum() / (rough.thickness / 80) ** 2
        return sampled(min(wanted, MOST_POINTS)) if wanted > len(rough.points) else rough

    @classmethod
    def _centred(cls, points: np.ndarray, stretch: np.ndarray, is_thinned: bool) -> Self:
        """On the mean, so that the same scan somewhere else is cut into the same patches."""
        some = points[:: 1 + len(points) // 500]
        if len(some := some[some.any(1)]) < 20:
            some = points[points.any(1)] if points.any() else points
        center = np.sort(some, 0)[len(some) // 2]
        radii = np.sort(np.abs((some - center) * stretch).max(1))
        reach = REACH * radii[len(radii) * 9 // 10]
        bounds = np.outer((-reach, reach), np.ones(3))
        center = center + move(points, center, np.diag(stretch), bounds).mean / stretch
        rows = move(points, center, np.diag(stretch), bounds).rows
        return cls(rows, center, stretch, reach, is_thinned)

    def evened(self, scan: Scan, scale: float) -> Self:
        """From all of the scan's points: thinning may have all but lost its sparser rooms."""
        sums, bounds = VoxelSums(EVEN / scale), np.outer((-self.reach, self.reach), np.ones(3))
        for points, _ in surface(scan, np.empty(0)):
            sums.add(move(points, self.center, np.diag(self.stretch), bounds).rows)
        return type(self)(sums.means(), self.center, self.stretch, self.reach)

    def patches(self, scale: float) -> Patches:
        """With ``scale`` metres to a unit."""
        if scale not in self._patches:
            self._patches[scale] = find_patches(self.points, scale)
        return self._patches[scale]

    @cached_property
    def sides(self) -> np.ndarray:
        """(3,) the extents along the principal axes, without strays, smallest first."""
        some = self.points[:: 1 + len(self.points) // 5000].astype(float)
        radii = np.linalg.norm(some - np.median(some, 0), axis=1)
        some = some[radii <= 2 * np.percentile(radii, 90)]
        along = some @ np.linalg.eigh(np.cov(some.T, bias=True))[1]
        return np.sort(np.ptp(np.percentile(along, (2, 98), 0), axis=0))

    @property
    def thickness(self) -> float:
        """About the height of a room or of a whole building."""
        return max(self.sides[0], self.sides[2] / 300)
