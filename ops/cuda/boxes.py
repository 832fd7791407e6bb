# mypy: allow-untyped-defs
"""Counting points in boxes, and suppression, for float32. The IoU is that of ``ops/boxes.py``."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparse_cmr3d.ops import boxes as plain
from sparse_cmr3d.ops.cuda.distance import EXACT, load_points

_MOST_BOXES = 16_384  # what the registers of one program hold
_SHORTEST_EDGE = tl.constexpr(plain.SHORTEST_EDGE)
_SMALLEST_UNION = tl.constexpr(plain.SMALLEST_UNION)
_SLIVER = tl.constexpr(plain.SLIVER)


def inside_counts(points: Tensor, frames: Tensor) -> Tensor:
    if points.dtype != torch.float32:
        return NotImplemented
    counts = frames.new_empty(frames.shape[:2], dtype=torch.int64)
    arrays = points.contiguous(), frames.contiguous(), counts
    _count[(counts.numel(),)](*arrays, points.shape[1], frames.shape[1], 2048, num_warps=8, **EXACT)
    return counts


def survivors(
    boxes: Tensor, labels: Tensor, order: Tensor, usable: Tensor, threshold: float
) -> Tensor:
    batch, total, _ = boxes.shape
    if boxes.dtype != torch.float32 or total > _MOST_BOXES:
        return NotImplemented
    boxes, labels, order, usable = (part.contiguous() for part in (boxes, labels, order, usable))
    clashes = boxes.new_empty((batch, total, total), dtype=torch.int8)
    tiles = triton.cdiv(total, 16)
    _clash[(batch, tiles, tiles)](boxes, labels, order, clashes, threshold, total, 16, num_warps=8)
    keep = torch.empty_like(usable)
    size = max(256, triton.next_power_of_2(total))
    _sweep[(batch,)](clashes, order, usable, keep, total, size, num_warps=max(1, size // 1024))
    return keep


@triton.jit(do_not_specialize=["total", "boxes"])
def _count(points, frames, counts, total, boxes, TILE: tl.constexpr):
    box = tl.program_id(0).to(tl.int64)
    points += box // boxes * 3 * total
    frame = frames + 8 * box
    center_x, center_y, center_z = tl.load(frame), tl.load(frame + 1), tl.load(frame + 2)
    half_x, half_y, half_z = tl.load(frame + 3), tl.load(frame + 4), tl.load(frame + 5)
    cos, sin = tl.load(frame + 6), tl.load(frame + 7)
    count = tl.zeros((TILE,), tl.int32)
    for start in range(0, total, TILE):
        x, y, z = load_points(points, start + tl.arange(0, TILE), total)
        x, y, z = x - center_x, y - center_y, z - center_z
        along, across = x * cos + y * sin, y * cos - x * sin
        inside = (tl.abs(along) <= half_x) & (tl.abs(across) <= half_y) & (tl.abs(z) <= half_z)
        count += inside.to(tl.int32)
    tl.store(counts + box, tl.sum(count))


@triton.jit(do_not_specialize=["total"])
def _clash(boxes, labels, order, clashes, threshold, total, TILE: tl.constexpr):
    """For each pair of ranks: whether the better box, if kept, suppresses the worse."""
    first = tl.program_id(0).to(tl.int64) * total
    better = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    worse = tl.program_id(2) * TILE + tl.arange(0, TILE)[None, :]
    a = first + tl.load(order + first + better, better < total, 0)
    b = first + tl.load(order + first + worse, worse < total, 0)
    rivals = (better < worse) & (tl.load(labels + a) == tl.load(labels + b))
    clash = rivals & (_iou(boxes + 7 * a, boxes + 7 * b) > threshold)
    real = (better < total) & (worse < total)
    tl.store(clashes + (first + better) * total + worse, clash.to(tl.int8), real)


@triton.jit(do_not_specialize=["total"])
def _sweep(clashes, order, usable, keep, total, SIZE: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * total
    rank = tl.arange(0, SIZE)
    box = first + tl.load(order + first + rank, rank < total, 0)
    alive = tl.load(usable + box).to(tl.int32)
    # No load depends on the outcome so far, so the unrolled loop waits for several at once.
    for better in tl.range(total, loop_unroll_factor=4):
        clash = tl.load(clashes + (first + better) * total + rank, rank < total, 0).to(tl.int32)
        alive &= ~(clash & tl.max(tl.where(rank == better, alive, 0)))
    tl.store(keep + box, alive != 0, rank < total)


@triton.jit
def _iou(a, b):
    """Of the boxes at two broadcast blocks of addresses."""
    ax, ay, az = _size(a)
    bx, by, bz = _size(b)
    offset_x, offset_y = tl.load(b) - tl.load(a), tl.load(b + 1) - tl.load(a + 1)
    center_x, center_y = _turn(offset_x, offset_y, -tl.load(a + 6))
    # Opposite corners of b are at plus and minus these from its centre.
    yaw = tl.load(b + 6) - tl.load(a + 6)
    ux, uy = _turn(bx / 2, by / 2, yaw)
    vx, vy = _turn(-bx / 2, by / 2, yaw)
    area = tl.zeros_like(yaw)
    for _ in tl.static_range(4):
        y0, y1 = center_y + uy, center_y + vy
        left, right, before, after = _clip(center_x + ux, center_x + vx, ax / 2)
        rise = y1 - y0
        low, high, before, after = _clip(y0 + before * rise, y1 - after * rise, ay / 2)
        area += (left - right) * (low + high + (low - high) * (before - after)) / 2
        ux, uy, vx, vy = vx, vy, -ux, -uy
    height = (az + bz) / 2 - tl.abs(tl.load(b + 2) - tl.load(a + 2))
    volume = tl.where(area > _SLIVER * ax * ay, area, 0) * _clamp(height, 0, tl.minimum(az, bz))
    union = tl.maximum(ax * ay * az + bx * by * bz - volume, _SMALLEST_UNION)
    return tl.minimum(volume / union, 1)


@triton.jit
def _size(box):
    x, y, z = tl.load(box + 3), tl.load(box + 4), tl.load(box + 5)
    return tl.maximum(x, 0), tl.maximum(y, 0), tl.maximum(z, 0)


@triton.jit
def _turn(x, y, angle):
    cos, sin = tl.cos(angle), tl.sin(angle)
    return x * cos - y * sin, x * sin + y * cos


@triton.jit
def _clip(start, end, half):
    first, last = _clamp(start, -half, half), _clamp(end, -half, half)
    length = tl.where(tl.abs(end - start) > _SHORTEST_EDGE, end - start, 1)
    return first, last, _clamp((first - start) / length, 0, 1), _clamp((end - last) / length, 0, 1)


@triton.jit
def _clamp(value, low, high):
    return tl.minimum(tl.maximum(value, low), high)
