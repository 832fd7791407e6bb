"""Sampling points and finding their neighbours.

Every backend rounds a squared distance as `_squared_distance` does and gives ties to the lowest
index, so all return the same indices. A point that is not finite is passed over.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from sparse_cmr3d.ops.arguments import check_shapes, coordinates, takes_arrays
from sparse_cmr3d.ops.dispatch import accelerated, registered
from sparse_cmr3d.ops.loops import blocks, repeat


@takes_arrays
def farthest_point_sample(points: Tensor, count: int) -> Tensor:
    """(B, N, 3) -> (B, count) indices: point 0, then each time the one farthest from those before.

    Once every distinct point is taken, the first index repeats.
    """
    check_shapes(points=(points, "B, N, 3"))
    if count < 0 or (count and not points.shape[1]):
        raise ValueError(f"cannot sample {count} of {points.shape[1]} points")
    if not count or not points.shape[0]:
        return points.new_empty((points.shape[0], count), dtype=torch.int64)
    (points,) = coordinates(points.detach())
    return farthest_indices(points, int(count))


@takes_arrays
def ball_query(
    points: Tensor, centers: Tensor, radius: float, limit: int, valid: Tensor | None = None
) -> Tensor:
    """The first points by index strictly within the radius of each centre.

    (B, N, 3) points, (B, M, 3) centres -> (B, M, limit) indices, padded with -1. Only the points
    that the (B, N) mask ``valid`` marks take part.
    """
    check_shapes(points=(points, "B, N, 3"), centers=(centers, "B, M, 3"), valid=(valid, "B, N"))
    if not (radius >= 0 and limit >= 0):
        raise ValueError(f"radius and limit must be 0 or more, not {radius} and {limit}")
    if not (points.numel() and centers.numel() and radius and limit):
        return points.new_full((*centers.shape[:2], limit), -1, dtype=torch.int64)
    points, centers = coordinates(points.detach(), centers.detach())
    if valid is not None:
        points = points.where(valid.bool()[..., None], torch.nan)
    return ball_indices(points, centers, float(radius), int(limit))


@takes_arrays
def three_nearest(known: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """What `interpolate` needs to carry features from (B, M, 3) points to (B, N, 3) others.

    Returns (B, N, 3) indices, nearest first, and weights of 1 / (distance + 1e-8) that sum to one.
    Where fewer than three points are known, the rest have index 0 and weight 0.
    """
    check_shapes(known=(known, "B, M, 3"), wanted=(wanted, "B, N, 3"))
    known, wanted = coordinates(known.detach(), wanted.detach())
    if not wanted.numel():
        return torch.empty_like(wanted, dtype=torch.int64), torch.empty_like(wanted)
    if not known.numel():
        raise ValueError("known holds no point to interpolate from")
    index, squared = nearest_indices(known, wanted)
    weight = (squared.sqrt() + 1e-8).reciprocal()
    return index, weight / weight.sum(-1, keepdim=True).clamp(min=1e-30)


@takes_arrays
def interpolate(features: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """(B, M, C) features, (B, N, K) indices and weights -> (B, N, C) weighted sums."""
    check_shapes(
        features=(features, "B, M, C"), index=(index, "B, N, K"), weight=(weight, "B, N, K")
    )
    return weighted_rows(features, index, weight).to(features.dtype)


@takes_arrays
def gather_rows(values: Tensor, index: Tensor) -> Tensor:
    """(B, N, C) values, (B, ...) indices from 0 to N - 1 -> (B, ..., C).

    Unlike that of ``values[scene, index]``, its gradient on a CPU is the same in every run.
    """
    flat = index.reshape(*index.shape[:1], math.prod(index.shape[1:]))
    check_shapes(values=(values, "B, N, C"), index=(flat, "B, M"))
    return selected_rows(values, flat).view(*index.shape, values.shape[2])


@registered(lambda points, count: points.new_empty((points.shape[0], count), dtype=torch.int64))
def farthest_indices(points: Tensor, count: int) -> Tensor:
    """`farthest_point_sample` on checked input that is not empty."""
    finite, ranks = points.isfinite().all(-1), torch.arange(count, device=points.device)
    columns = [points[..., axis].where(finite, 0) for axis in range(3)]

    def take(rank: Tensor, nearest: Tensor, picks: Tensor) -> tuple[Tensor, Tensor]:
        pick = nearest.argmax(1, keepdim=True)
        squared = _squared_distance([column.gather(1, pick) for column in columns], columns)
        return nearest.minimum(squared[:, 0]), picks + pick * (ranks == rank)

    nearest = torch.full_like(columns[0], torch.inf).where(finite, -1)
    return repeat(ranks, take, nearest, ranks.new_zeros((points.shape[0], count)))[1]


@registered(
    lambda _, centers, __, limit: centers.new_empty((*centers.shape[:2], limit), dtype=torch.int64)
)
def ball_indices(points: Tensor, centers: Tensor, radius: float, limit: int) -> Tensor:
    """`ball_query` on checked input that is not empty."""
    # Points that are in no ball make up the number where there are few.
    columns = pad(points, (0, 0, 0, limit), value=torch.nan).unbind(-1)
    batch, total = columns[0].shape
    countdown = total - torch.arange(total, dtype=torch.int32, device=points.device)
    found = []
    for block in blocks(centers, 1, batch * total):
        inside = _squared_distance(block.unbind(-1), columns) < radius * radius
        found.append((inside * countdown).topk(limit).values)
    first = torch.cat(found, 1).long()
    return (total - first).where(first > 0, -1)


@registered(
    lambda _, wanted: (
        wanted.new_empty(wanted.shape, dtype=torch.int64),
        wanted.new_empty(wanted.shape),
    )
)
def nearest_indices(known: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The indices of `three_nearest` and their squared distances, infinite where there is none."""
    indices, distances = [], []
    for block in blocks(wanted, 1, known.numel() // 3):
        squared = _squared_distance(block.unbind(-1), known.unbind(-1))
        squared, nearest = squared.where(~squared.isnan(), torch.inf), []
        for _ in range(3):  # topk would leave the order of ties open
            nearest.append(squared.min(2, keepdim=True))
            squared.scatter_(2, nearest[-1].indices, torch.inf)
        indices.append(torch.cat([found.indices for found in nearest], 2))
        distances.append(torch.cat([found.values for found in nearest], 2))
    return torch.cat(indices, 1), torch.cat(distances, 1)


@accelerated
def selected_rows(values: Tensor, index: Tensor) -> Tensor:
    """`gather_rows` for (B, M) indices."""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[2]))


@accelerated
def weighted_rows(features: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """`interpolate` on checked input, in the wider of the two dtypes."""
    return (gather_rows(features, index) * weight[..., None]).sum(2)


def _squared_distance(a: Sequence[Tensor], b: Sequence[Tensor]) -> Tensor:
    """(B, M) and (B, N) x, y and z -> (B, M, N). Each product and each sum is rounded."""
    x, y, z = (a[axis][:, :, None] - b[axis][:, None] for axis in range(3))
    return x * x + y * y + z * z
