"""Points in boxes, IoU and suppression. The IoU is that of ``ops/boxes.py``, in float64."""

import math

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.ops.boxes import SHORTEST_EDGE, SLIVER, SMALLEST_UNION
from sparse_cmr3d.ops.cpu.arrays import as_array
from sparse_cmr3d.ops.cpu.buckets import bucket_points
from sparse_cmr3d.ops.cpu.jit import helper, kernel
from sparse_cmr3d.ops.cpu.threads import run_parts


def inside_mask(points: Tensor, frames: Tensor) -> Tensor:
    scenes, columns = as_array(points), as_array(frames.mT)
    inside = np.empty((*points.shape[:2], frames.shape[1]), np.bool_)
    run_parts(lambda b: _mark(scenes[b], columns[b], inside[b]), len(scenes))
    return torch.from_numpy(inside)


def inside_counts(points: Tensor, frames: Tensor) -> Tensor:
    scenes, columns = as_array(points), as_array(frames.mT)
    counts = np.zeros(frames.shape[:2], np.int64)

    def count(b: int) -> None:
        ordered, _, bounds, size = bucket_points(scenes[b])
        _count(ordered, bounds, size, columns[b], counts[b], np.empty(bounds.shape[1], np.bool_))

    run_parts(count, len(scenes))
    return torch.from_numpy(counts)


def iou_matrix(a: Tensor, b: Tensor) -> Tensor:
    if torch.is_grad_enabled() and (a.requires_grad or b.requires_grad):
        return NotImplemented
    first, second = as_array(a), as_array(b)
    iou = np.empty((len(first), len(second)), first.dtype)
    _iou_matrix(_solids(first), _solids(second), iou)
    return torch.from_numpy(iou)


def survivors(
    boxes: Tensor, labels: Tensor, order: Tensor, usable: Tensor, threshold: float
) -> Tensor:
    keep = usable.numpy().copy()
    for b, scene in enumerate(as_array(boxes)):
        ranked = as_array(labels[b]), as_array(order[b])
        _suppress(_solids(scene), *ranked, keep[b], threshold, np.empty(len(scene), np.int64))
    return torch.from_numpy(keep)


def _solids(boxes: np.ndarray) -> np.ndarray:
    """(K, 7) -> (K, 8) float64: each box and its footprint's radius, or zeros if it is void."""
    solids = np.zeros((len(boxes), 8))
    solid = np.isfinite(boxes).all(1) & (boxes[:, 3:6] > 0).all(1)
    np.copyto(solids[:, :7], boxes, where=solid[:, None])
    solids[:, 7] = np.hypot(solids[:, 3], solids[:, 4]) / 2
    return solids


@helper
def _holds(frames: np.ndarray, k: int, x: float, y: float, z: float) -> bool:
    """Whether box k of (8, K) frames holds a point. It has no branch, so loops vectorise."""
    x, y, z = x - frames[0, k], y - frames[1, k], z - frames[2, k]
    along, across = x * frames[6, k] + y * frames[7, k], y * frames[6, k] - x * frames[7, k]
    return (abs(along) <= frames[3, k]) & (abs(across) <= frames[4, k]) & (abs(z) <= frames[5, k])


@kernel
def _mark(points: np.ndarray, frames: np.ndarray, inside: np.ndarray) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        for k in range(frames.shape[1]):
            inside[i, k] = _holds(frames, k, x, y, z)


@kernel
def _count(
    columns: np.ndarray,
    bounds: np.ndarray,
    size: int,
    frames: np.ndarray,
    counts: np.ndarray,
    near: np.ndarray,
) -> None:
    for k in range(frames.shape[1]):
        x, y, z = frames[0, k], frames[1, k], frames[2, k]
        half_x, half_y, cos, sin = frames[3, k], frames[4, k], abs(frames[6, k]), abs(frames[7, k])
        slack = 1e-5 * (half_x + half_y)  # covers the rounding in _holds
        reach_x, reach_y = half_x * cos + half_y * sin + slack, half_x * sin + half_y * cos + slack
        for bucket in range(len(near)):
            near[bucket] = not (
                (max(bounds[0, bucket] - x, x - bounds[3, bucket]) > reach_x)
                | (max(bounds[1, bucket] - y, y - bounds[4, bucket]) > reach_y)
                | (max(bounds[2, bucket] - z, z - bounds[5, bucket]) > frames[5, k])
            )
        total = 0
        for bucket in range(len(near)):
            if near[bucket]:
                end = min(columns.shape[1], (bucket + 1) * size)
                for i in range(np.uint64(bucket * size), np.uint64(end)):
                    total += _holds(frames, k, columns[0, i], columns[1, i], columns[2, i])
        counts[k] = total


@kernel
def _iou_matrix(a: np.ndarray, b: np.ndarray, iou: np.ndarray) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            iou[i, j] = _iou(a, i, b, j) if _close(a, i, b, j) else 0.0


@kernel
def _suppress(
    solids: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    keep: np.ndarray,
    threshold: float,
    kept: np.ndarray,
) -> None:
    count = 0
    for k in order:
        for rank in range(count):
            if not keep[k]:
                break
            better = kept[rank]
            if labels[better] == labels[k] and _close(solids, better, solids, k):
                keep[k] = _iou(solids, better, solids, k) <= threshold
        kept[count] = k
        count += keep[k]


@helper
def _close(a: np.ndarray, i: int, b: np.ndarray, j: int) -> bool:
    """Whether the circles about two footprints meet."""
    return (b[j, 0] - a[i, 0]) ** 2 + (b[j, 1] - a[i, 1]) ** 2 < (a[i, 7] + b[j, 7]) ** 2


@helper
def _iou(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    height = min((a[i, 5] + b[j, 5]) / 2 - abs(b[j, 2] - a[i, 2]), min(a[i, 5], b[j, 5]))
    if height <= 0:
        return 0.0
    center_x, center_y = _turn(b[j, 0] - a[i, 0], b[j, 1] - a[i, 1], -a[i, 6])
    # Opposite corners of b are at plus and minus these from its centre.
    ux, uy = _turn(b[j, 3] / 2, b[j, 4] / 2, b[j, 6] - a[i, 6])
    vx, vy = _turn(-b[j, 3] / 2, b[j, 4] / 2, b[j, 6] - a[i, 6])
    area = 0.0
    for _ in range(4):
        y0, y1 = center_y + uy, center_y + vy
        left, right, before, after = _clip(center_x + ux, center_x + vx, a[i, 3] / 2)
        rise = y1 - y0
        low, high, before, after = _clip(y0 + before * rise, y1 - after * rise, a[i, 4] / 2)
        area += (left - right) * (low + high + (low - high) * (before - after)) / 2
        ux, uy, vx, vy = vx, vy, -ux, -uy
    if area <= SLIVER * a[i, 3] * a[i, 4]:
        return 0.0
    union = a[i, 3] * a[i, 4] * a[i, 5] + b[j, 3] * b[j, 4] * b[j, 5] - area * height
    return min(area * height / max(union, SMALLEST_UNION), 1.0)


@helper
def _turn(x: float, y: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(angle), math.sin(angle)
    return x * cos - y * sin, x * sin + y * cos


@helper
def _clip(start: float, end: float, half: float) -> tuple[float, float, float, float]:
    first, last = min(max(start, -half), half), min(max(end, -half), half)
    length = end - start if abs(end - start) > SHORTEST_EDGE else 1.0
    before, after = (first - start) / length, (end - last) / length
    return first, last, min(max(before, 0.0), 1.0), min(max(after, 0.0), 1.0)
