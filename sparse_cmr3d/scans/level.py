"""A scan as models expect it: metres, z up, walls along the axes, an even density, no strays."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.scans.footprint import Footprint
from sparse_cmr3d.scans.orient import Placement, place
from sparse_cmr3d.scans.sampling import face_areas, fill, move, scramble, surface
from sparse_cmr3d.scans.voxels import VoxelSums, voxel_keys
from sparse_cmr3d.structures.frame import Frame, Units
from sparse_cmr3d.structures.scan import Scan, naming

if TYPE_CHECKING:
    from sparse_cmr3d.scans.device import DeviceSums

# For models that draw their points.
VOXELS = 0.01 * np.sqrt(2) ** np.arange(4)  # metres
ROOM_VOXELS = 80_000  # twice what they draw
MOST_FILLED = 320_000  # points
DENSE = 300  # points to a square metre that need no filling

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
    device: str | None = None,
) -> Levelled:
    """Read a file or take an (N, 3+) array, find its frame, and level it.

    The points are the means of the voxels of side ``voxel``. With none, they are the means of
    smaller ones, shuffled. ``progress`` is told each share of the work as it is done. A torch
    ``device`` takes the pass over all the points; the frame is always found on the host.
    """
    if isinstance(source, np.ndarray):
        with naming("the array"):
            return prepare(Scan.from_array(source), up, units, voxel, progress, device)
    if not isinstance(source, Scan):
        scan = read_scan(Path(source).expanduser())
        with naming(source):
            return prepare(scan, up, units, voxel, progress, device)

    scan, advance = source, progress or (lambda share: None)
    placement = place(scan, up, units)
    advance(FRAME_SHARE)
    fine = max(VOXELS[placement.area / VOXELS**2 >= ROOM_VOXELS], default=VOXELS[0])
    rows = _voxel_means(scan, placement, voxel or fine, advance, device)
    if voxel is None:
        rows = rows[scramble(voxel_keys(rows, fine)).argsort()]
        if 0 < len(rows) <= min(MOST_FILLED, DENSE * placement.area):
            rows = fill(rows)
    return Levelled(
        np.ascontiguousarray(rows[:, :3]),
        None if scan.colors is None else rows[:, 3:].copy(),
        placement.frame,
        len(scan.points),
        scan.dropped,
        scan,
    )


class HostSums:
    """Takes a scan's points to the model's frame, drops its strays, and sums the rest by voxel."""

    def __init__(self, frame: Frame, footprint: Footprint, size: float, columns: int) -> None:
        self.frame, self.footprint, self.sums = frame, footprint, VoxelSums(size, columns)

    def add(self, points: np.ndarray, colors: np.ndarray | None) -> None:
        origin, bounds = np.array(self.frame.origin), self.footprint.bounds
        moved = move(points, origin, self.frame.matrix, bounds, colors)
        self.sums.add(self.footprint.select(moved.rows))

    def means(self) -> np.ndarray:
        """(V, columns) float32, in the order of the voxels' first points."""
        return self.sums.means()


def _voxel_means(
    scan: Scan,
    placement: Placement,
    size: float,
    advance: Callable[[float], object],
    device: str | None,
) -> np.ndarray:
    frame, left = placement.frame, 1 - FRAME_SHARE
    layout = frame, Footprint.of(placement.boxes), size, 3 if scan.colors is None else 6
    sums = HostSums(*layout) if device is None else _on_device(*layout, device)
    samples = face_areas(scan, frame.matrix) / max(size / 2, 0.01) ** 2
    total = np.ceil(samples).sum() or len(scan.points)
    for points, colors in surface(scan, samples):
        sums.add(points, colors)
        advance(share := min(left, (1 - FRAME_SHARE) * len(points) / total))
        left -= share
    return sums.means()


def _on_device(*layout: Any) -> "DeviceSums":
    from sparse_cmr3d.scans.device import DeviceSums  # loads torch

    return DeviceSums(*layout)
