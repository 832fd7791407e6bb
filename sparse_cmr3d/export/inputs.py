"""`Preprocess` in torch operators that an export can hold, for any number of points."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.ops.voxels import sum_by_voxel

FAR = 4096.0  # metres: a room so far away is moved to the origin, and a point so far off is a stray
GOLDEN = 2654435761  # 2**32 over the golden ratio


def usable_rows(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(N, 3+) rows without strays and gaps, less a (3,) origin, and whether there were any.

    Where there is none, one row of zeros stands in, since no network takes an empty scan.
    """
    rows = _select(rows, rows[:, :3].isfinite().all(1))
    some = torch.arange(63) * rows.shape[0] // 63
    origin = (rows[some, :3].sort(0).values[31] / FAR).round() * FAR
    rows = rows - pad(origin, (0, rows.shape[1] - 3))
    rows = _select(rows, (rows[:, :3].abs() < FAR).all(1))
    return rows, origin, (rows[:, :3] != 0).any()


def network_input(preprocess: Preprocess, rows: Tensor) -> tuple[Tensor, Tensor]:
    """(N, 3) points, or (N, 6) with colours from 0 to 255 or NaN -> points and their features."""
    points = rows[:, :3]
    if preprocess.color:
        known = rows[:, 3:].isfinite().all(1, keepdim=True)
        rows = torch.cat([points, rows[:, 3:].where(known, 0) / 255, known.float()], 1)
    if preprocess.voxel:
        sums, _ = sum_by_voxel(points, pad(rows, (1, 0), value=1).double(), preprocess.voxel)
        points = rows = (sums[:, 1:] / sums[:, :1]).float()
    else:
        turns = torch.arange(preprocess.points)
        rows = rows[shuffled(rows.shape[0])[turns % rows.shape[0]]]
    features = rows[:, 2:3] - _percentile(points[:, 2], preprocess.floor_percentile)
    if preprocess.color:
        known = rows[:, 6:] > 0
        colors = rows[:, 3:6] / rows[:, 6:].clamp(min=1e-30)
        mean = colors.sum(0) / known.sum().clamp(min=1) if preprocess.relative_color else 0.5
        features = torch.cat([features, (colors - mean) * known * preprocess.color_gain], 1)
    return rows[:, :3], features


def shuffled(count: int) -> Tensor:
    """An order of so many rows, always the same, whose every prefix is spread evenly over them."""
    return (torch.arange(count) * GOLDEN % 2**32).argsort()


def _select(rows: Tensor, wanted: Tensor) -> Tensor:
    index = torch.cat([wanted, ~pad(wanted, (0, 1)).any()[None]]).nonzero()[:, 0]
    torch._check(index.shape[0] >= 1)
    torch._check(index.shape[0] < 2**31)
    return pad(rows, (0, 0, 0, 1)).index_select(0, index)


def _percentile(values: Tensor, percent: float) -> Tensor:
    last = torch.full((1,), values.shape[0] - 1)
    place = last * (percent / 100)
    below, ordered = place.long(), values.sort().values
    low, high = ordered[below], ordered[(below + 1).minimum(last)]
    return low + (high - low) * (place - below)
