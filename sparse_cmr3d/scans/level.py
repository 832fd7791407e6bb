"""A scan as models expect it: metres, z up, walls along the axes, an even density, no strays."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.scans.orient import Placement, place
from sparse_cmr3d.scans.sampling import face_areas, fill, move, scramble, surface
from sparse_cmr3d.scans.voxels import VoxelSums
from sparse_cmr3d.structures.frame import Frame, Units
from sparse_cmr3d.structures.scan import Scan, naming

# For models that draw their points.
VOXELS = 0.01 * np.sqrt(2) ** np.arange(4)  # metres
ROOM_VOXELS = 80_000  # twice what they draw
MOST_FILLED = 320_000  # points
DENSE = 300  # points to a square metre that need no filling

PLAN_CELL = 0.2  # metres
FRAME_SHARE = 0.4  # of the work


@dataclass(frozen=True)
class Levelled:
    points: np.ndarray  # (N, 3) float32 in the model's frame, with the lowest floor at z = 0
    colors: np.ndarray | None  # (N, 3) float32, 0 to 1
    frame: Frame
    read: int  # the finite points in the file
    dropped: int  # and its other rows
    scan: Scan  # as it was read


def prepare(
    source: str | os.PathLike | np.ndarray | Scan,
    up: str | None = None,
    units: Units | None = None,
    voxel: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> Levelled:
    """Read a file or take an (N, 3+) array, find its frame, and level it.

    The points are the means of the voxels of side ``voxel``. With none, they are the means of
    smaller ones, shuffled. ``progress`` is told each share of the work as it is done.
    """
    if isinstance(source, np.ndarray):
        with naming("the array"):
            return prepare(Scan.from_array(source), up, units, voxel, progress)
    if not isinstance(source, Scan):
        scan = read_scan(Path(source).expanduser())
        with naming(source):
            return prepare(scan, up, units, voxel, progress)

    scan, advance = source, progress or (lambda share: None)
    placement = place(scan, up, units)
    advance(FRAME_SHARE)
    fine = max(VOXELS[placement.area / VOXELS**2 >= ROOM_VOXELS], default=VOXELS[0])
    sums = _sum_voxels(scan, placement, voxel or fine, advance)
    if voxel is None:
        rows = sums.means()[scramble(sums.keys).argsort()]
        if 0 < len(rows) <= min(MOST_FILLED, DENSE * placement.area):
            rows = fill(rows)
        points, colors = rows[:, :3].copy(), rows[:, 3:].copy()
    else:
        points, colors = sums.means(slice(3)), sums.means(slice(3, None))
    return Levelled(
        points,
        None if scan.colors is None else colors,
        placement.frame,
        len(scan.points),
        scan.dropped,
        scan,
    )


def _sum_voxels(
    scan: Scan, placement: Placement, size: float, advance: Callable[[float], object]
) -> VoxelSums:
    frame, boxes, _ = placement
    matrix, origin = frame.matrix, np.array(frame.origin)
    samples = face_areas(scan, matrix) / max(size / 2, 0.01) ** 2
    bounds = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
    is_inside = _inside(boxes, bounds) if len(boxes) > 1 else None
    sums, left = VoxelSums(size, 3 if scan.colors is None else 6), 1 - FRAME_SHARE
    total = np.ceil(samples).sum() or len(scan.points)
    for points, colors in surface(scan, samples):
        rows = move(points, origin, matrix, bounds, colors).rows
        sums.add(rows[is_inside(rows)] if is_inside else rows)
        advance(share := min(left, (1 - FRAME_SHARE) * len(points) / total))
        left -= share
    return sums


def _inside(boxes: np.ndarray, bounds: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Tells which of (N, 3+) rows, all within the bounds, lie over one of the (B, 2, 3) boxes."""
    cell = max(PLAN_CELL, np.ptp(bounds, axis=0).max() / 5000)

    def cells(points: np.ndarray) -> np.ndarray:
        return ((points[:, :2] - bounds[0, :2]) / cell).astype(np.int32)

    covered = np.zeros(cells(bounds)[1] + 2, bool)
    for box in boxes:
        (left, near), (right, far) = cells(box)
        covered[left : right + 1, near : far + 1] = True
    return lambda rows: covered[*cells(rows).T]
