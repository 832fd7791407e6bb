"""The pass over all of a scan's points, on a GPU. Only this part of `scans` needs torch."""

import numpy as np
import torch
from torch.nn.functional import pad

from sparse_cmr3d.ops.voxels import REACH, sum_by_voxel
from sparse_cmr3d.scans.footprint import Footprint
from sparse_cmr3d.structures.frame import Frame


class DeviceSums:
    """`level.HostSums` on a torch device."""

    def __init__(
        self, frame: Frame, footprint: Footprint, size: float, columns: int, device: str
    ) -> None:
        self.size, self.device = size, device
        self.origin, self.matrix = self._sent(np.array(frame.origin)), self._sent(frame.matrix)
        self.bounds, self.cell = self._sent(footprint.bounds), footprint.cell
        self.covered = None if footprint.covered is None else self._sent(footprint.covered)
        self.firsts = torch.empty((0, 3), device=device)  # of each voxel's points
        self.sums = torch.empty((0, 1 + columns), dtype=torch.float64, device=device)

    def add(self, points: np.ndarray, colors: np.ndarray | None) -> None:
        try:
            self._add(points, colors)
        except torch.OutOfMemoryError as error:
            raise MemoryError from error

    def _add(self, points: np.ndarray, colors: np.ndarray | None) -> None:
        given = self._sent(points)
        moved = (given - self.origin) @ self.matrix.T
        low, high = self.bounds
        kept = given.any(1) & ((moved >= low) & (moved <= high)).all(1)
        rows = moved.float()
        if self.covered is not None:
            cells = ((rows[:, :2] - low[:2]) / self.cell).long() * kept[:, None]
            kept &= self.covered[*cells.T]
        if colors is not None:
            rows = torch.cat([rows, self._sent(colors) / 255], 1)
        if len(rows := rows[kept]):
            rim = (REACH - 1) * self.size
            places = torch.cat([self.firsts, rows[:, :3].clamp(-rim, rim)])
            values = torch.cat([self.sums, pad(rows, (1, 0), value=1)])
            self.sums, first = sum_by_voxel(places, values, self.size)
            self.firsts = places[first]

    def means(self) -> np.ndarray:
        return (self.sums[:, 1:] / self.sums[:, :1]).float().cpu().numpy()

    def _sent(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(self.device)
