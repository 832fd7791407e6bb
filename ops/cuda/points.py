# mypy: allow-untyped-defs
"""Sampling and neighbour searches, for float32."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparse_cmr3d.ops.cuda import sampling
from sparse_cmr3d.ops.cuda.distance import EXACT, load_points, squared_distance

_TILE = 512  # points that a search tests at once


def farthest_indices(points: Tensor, count: int) -> Tensor:
    if points.dtype != torch.float32 or points.shape[1] > sampling.MOST_POINTS:
        return NotImplemented
    return sampling.sample(points.contiguous(), count)


def ball_indices(points: Tensor, centers: Tensor, radius: float, limit: int) -> Tensor:
    if points.dtype != torch.float32:
        return NotImplemented
    batch, balls, _ = centers.shape
    found = points.new_full((batch, balls, limit), -1, dtype=torch.int64)
    arrays = points.mT.contiguous(), centers.contiguous(), found
    sizes = points.shape[1], balls, limit
    _query[(batch * balls,)](*arrays, radius * radius, *sizes, _TILE, num_warps=1, **EXACT)
    return found


def nearest_indices(known: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    if known.dtype != torch.float32:
        return NotImplemented
    batch, rows, _ = wanted.shape
    index, squared = known.new_empty(wanted.shape, dtype=torch.int64), known.new_empty(wanted.shape)
    arrays = known.contiguous(), wanted.contiguous(), index, squared
    _nearest[(batch * rows,)](*arrays, known.shape[1], rows, _TILE, num_warps=1, **EXACT)
    return index, squared


@triton.jit(do_not_specialize=["total", "balls", "limit"])
def _query(columns, centers, found, squared, total, balls, limit, TILE: tl.constexpr):
    """One warp a ball. Hits are rare, so taking them one by one beats a prefix sum."""
    ball = tl.program_id(0).to(tl.int64)
    xs = columns + ball // balls * 3 * total
    ys = xs + total
    zs = ys + total
    center = centers + 3 * ball
    center_x, center_y, center_z = tl.load(center), tl.load(center + 1), tl.load(center + 2)
    start, filled = 0, 0
    while (start < total) & (filled < limit):
        index = start + tl.arange(0, TILE)
        real = index < total
        x, y, z = tl.load(xs + index, real), tl.load(ys + index, real), tl.load(zs + index, real)
        inside = real & (squared_distance(x, y, z, center_x, center_y, center_z) < squared)
        hits = tl.where(inside, index, total)
        hit = tl.min(hits)
        while (hit < total) & (filled < limit):
            tl.store(found + ball * limit + filled, hit)
            filled += 1
            hit = tl.min(tl.where(hits > hit, hits, total))
        start += TILE


@triton.jit(do_not_specialize=["total", "rows"])
def _nearest(known, wanted, indices, distances, total, rows, TILE: tl.constexpr):
    """One warp a wanted point. Each pass finds the nearest known point after the last one found."""
    row = tl.program_id(0).to(tl.int64)
    known += row // rows * 3 * total
    point = wanted + 3 * row
    wanted_x, wanted_y, wanted_z = tl.load(point), tl.load(point + 1), tl.load(point + 2)
    last, last_index = -1.0, 0
    for rank in range(3):
        best = tl.full((TILE,), float("inf"), tl.float32)
        best_index = tl.zeros((TILE,), tl.int32)
        for start in range(0, total, TILE):
            index = start + tl.arange(0, TILE)
            x, y, z = load_points(known, index, total)
            squared = squared_distance(x, y, z, wanted_x, wanted_y, wanted_z)
            later = (squared > last) | ((squared == last) & (index > last_index))
            better = later & (squared < best)
            best, best_index = tl.where(better, squared, best), tl.where(better, index, best_index)
        last = tl.min(best)
        last_index = tl.min(tl.where(best == last, best_index, total))
        tl.store(indices + 3 * row + rank, last_index)
        tl.store(distances + 3 * row + rank, last)
