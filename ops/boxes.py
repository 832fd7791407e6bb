"""Points in boxes, IoU and non-maximum suppression.

A box is ``(cx, cy, cz, dx, dy, dz, yaw)``: centre, full extents, yaw counter-clockwise about +z.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.ops.arguments import check_shapes, coordinates, takes_arrays
from sparse_cmr3d.ops.dispatch import registered
from sparse_cmr3d.ops.loops import blocks, repeat

SHORTEST_EDGE = 1e-12  # nothing is divided by less
SMALLEST_UNION = 1e-18
SLIVER = 1e-6  # an overlap below this share of a box's footprint is rounding, and counts as none


@takes_arrays
def points_in_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    """(..., N, 3) points, (..., K, 7) boxes -> (..., N, K): which are inside or on a face."""
    check_shapes(points=(points, "..., N, 3"), boxes=(boxes, "..., K, 7"))
    batch = _broadcast(points.shape[:-2], boxes.shape[:-2])
    points, boxes = (
        part.expand(*batch, -1, -1).reshape(batch.numel(), *part.shape[-2:])
        for part in coordinates(points.detach(), boxes.detach())
    )
    inside = inside_mask(points, _frames(boxes))
    return inside.view(*batch, *inside.shape[1:])


@takes_arrays
def count_points_in_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    """(B, N, 3) points, (B, K, 7) boxes -> (B, K): how many are inside or on a face."""
    check_shapes(points=(points, "B, N, 3"), boxes=(boxes, "B, K, 7"))
    if not (points.numel() and boxes.numel()):
        return boxes.new_zeros(boxes.shape[:2], dtype=torch.int64)
    points, boxes = coordinates(points.detach(), boxes.detach())
    return inside_counts(points, _frames(boxes))


@takes_arrays
def box_iou(a: Tensor, b: Tensor) -> Tensor:
    """(N, 7), (M, 7) -> (N, M) 3D IoU, differentiable.

    A box that is not finite, or has a size of zero or less, overlaps nothing.
    """
    check_shapes(a=(a, "N, 7"), b=(b, "M, 7"))
    return iou_matrix(*coordinates(a, b))


@takes_arrays
def paired_iou(a: Tensor, b: Tensor, oriented: bool = True) -> Tensor:
    """The differentiable 3D IoU of (..., 7) boxes with (..., 7) others, broadcast together.

    ``oriented=False`` ignores yaw. A size of zero or less gives 0; NaN passes through.
    """
    check_shapes(a=(a, "..., 7"), b=(b, "..., 7"))
    _broadcast(a.shape[:-1], b.shape[:-1])
    a, b = coordinates(a, b)
    # Everything is relative to a's centre, so the distance from the origin costs no precision.
    offset = b[..., :3] - a[..., :3]
    size_a, size_b = a[..., 3:6].clamp(min=0), b[..., 3:6].clamp(min=0)
    shared = ((size_a + size_b) / 2 - offset.abs()).minimum(size_a.minimum(size_b)).clamp(min=0)
    if oriented:
        area = _shared_area(offset, size_a / 2, size_b / 2, a[..., 6:], b[..., 6:])
        volume = area * shared[..., 2]
    else:
        volume = _volume(shared)
    union = _volume(size_a) + _volume(size_b) - volume
    return (volume / union.clamp(min=SMALLEST_UNION)).clamp(max=1)


@takes_arrays
def nms(
    boxes: Tensor, scores: Tensor, labels: Tensor, threshold: float, valid: Tensor | None = None
) -> Tensor:
    """Which of (B, K, 7) boxes to keep, given their (B, K) scores and labels: a (B, K) mask.

    From the best score down, and by index among equals, a box is kept unless its IoU with a kept
    one of the same label is above the threshold. A box that the (B, K) mask ``valid`` leaves out,
    is not finite or has a score of NaN is neither kept nor suppresses another.
    """
    check_shapes(
        boxes=(boxes, "B, K, 7"),
        scores=(scores, "B, K"),
        labels=(labels, "B, K"),
        valid=(valid, "B, K"),
    )
    if not threshold >= 0:
        raise ValueError(f"threshold must be 0 or more, not {threshold}")
    usable = boxes.isfinite().all(-1) & ~scores.isnan()
    if valid is not None:
        usable &= valid.bool()
    if not usable.numel():
        return usable
    order = scores.argsort(dim=1, descending=True, stable=True)
    (boxes,) = coordinates(boxes.detach())
    return survivors(boxes, labels.long(), order, usable, float(threshold))


@registered(lambda p, frames: p.new_empty((*p.shape[:2], frames.shape[1]), dtype=torch.bool))
def inside_mask(points: Tensor, frames: Tensor) -> Tensor:
    """`points_in_boxes` for (B, N, 3) points and (B, K, 8) `_frames`."""
    pieces = blocks(points, 1, frames.numel() // 8)
    return torch.cat([_holds(frames, block.unbind(-1)).mT for block in pieces], 1)


@registered(lambda _, frames: frames.new_empty(frames.shape[:2], dtype=torch.int64))
def inside_counts(points: Tensor, frames: Tensor) -> Tensor:
    """`count_points_in_boxes` for (B, N, 3) points and (B, K, 8) `_frames`, neither empty."""
    columns = [points[..., axis].clone() for axis in range(3)]  # a traced loop takes no aliases
    boxes = torch.arange(frames.shape[1], device=frames.device)

    def count(box: Tensor, counts: Tensor) -> tuple[Tensor]:
        return (counts + _holds(frames.index_select(1, box), columns).sum(2) * (boxes == box),)

    return repeat(boxes, count, boxes.new_zeros(frames.shape[:2]))[0]


@registered(lambda a, b: a.new_empty((a.shape[0], b.shape[0])))
def iou_matrix(a: Tensor, b: Tensor) -> Tensor:
    """`box_iou` on checked tensors."""
    a, b = (boxes.where(boxes.isfinite().all(1, keepdim=True), 0) for boxes in (a, b))
    return torch.cat([paired_iou(rows[:, None], b) for rows in blocks(a, 0, 16 * b.shape[0])])


@registered(lambda _, labels, *__: labels.new_empty(labels.shape, dtype=torch.bool))
def survivors(
    boxes: Tensor, labels: Tensor, order: Tensor, usable: Tensor, threshold: float
) -> Tensor:
    """`nms` of the ``usable`` boxes, taken in the (B, K) ``order``."""
    boxes = boxes.gather(1, order[..., None].expand(-1, -1, 7))
    labels, keep = labels.gather(1, order), usable.gather(1, order)
    overlaps = torch.stack([iou_matrix(scene, scene) > threshold for scene in boxes])
    ranks = torch.arange(keep.shape[1], device=keep.device)
    spares = ~(overlaps & (labels[:, :, None] == labels[:, None]) & (ranks[:, None] < ranks))

    def suppress(rank: Tensor, keep: Tensor) -> tuple[Tensor]:
        return (keep & (spares.index_select(1, rank)[:, 0] | ~keep.index_select(1, rank)),)

    (keep,) = repeat(ranks, suppress, keep)
    return torch.zeros_like(keep).scatter_(1, order, keep)


def _broadcast(a: torch.Size, b: torch.Size) -> torch.Size:
    if torch.compiler.is_compiling():
        return torch.broadcast_shapes(a, b)
    return torch.Size(np.broadcast_shapes(a, b))  # NumPy's raises ValueError, and is quicker


def _frames(boxes: Tensor) -> Tensor:
    """(..., 7) -> (..., 8): the centre, the half extents, and the cosine and sine of the yaw."""
    center, size, yaw = boxes.split((3, 3, 1), -1)
    return torch.cat([center, size / 2, yaw.cos(), yaw.sin()], -1)


def _holds(frames: Tensor, columns: Sequence[Tensor]) -> Tensor:
    """(B, K, 8), and (B, N) x, y and z -> (B, K, N)."""
    cx, cy, cz, half_x, half_y, half_z, cos, sin = frames.split(1, -1)
    x, y, z = columns[0][:, None] - cx, columns[1][:, None] - cy, columns[2][:, None] - cz
    along, across = x * cos + y * sin, y * cos - x * sin
    return (along.abs() <= half_x) & (across.abs() <= half_y) & (z.abs() <= half_z)


def _volume(size: Tensor) -> Tensor:
    x, y, z = size.unbind(-1)  # the gradient of prod() waits for the device
    return x * y * z


def _shared_area(
    offset: Tensor, half_a: Tensor, half_b: Tensor, yaw_a: Tensor, yaw_b: Tensor
) -> Tensor:
    """The area that two footprints share.

    In a's frame, clamp every point of b's outline to a's rectangle: the clamped outline encloses
    exactly the shared area, which is then the integral of -y dx along it. Unlike a list of
    crossings, this is continuous in every input, so edges that coincide are no special case.
    """
    center_x, center_y = _turn(offset[..., 0:1], offset[..., 1:2], -yaw_a)
    x, y = half_b[..., 0:1], half_b[..., 1:2]
    x, y = _turn(torch.cat([x, -x, -x, x], -1), torch.cat([y, y, -y, -y], -1), yaw_b - yaw_a)
    x0, y0 = center_x + x, center_y + y
    x1, y1 = x0.roll(-1, -1), y0.roll(-1, -1)
    half_x, half_y = half_a[..., 0:1], half_a[..., 1:2]

    left, right, before, after = _clip(x0, x1, half_x)
    rise = y1 - y0
    low, high, before, after = _clip(y0 + before * rise, y1 - after * rise, half_y)
    mean_y = (low + high + (low - high) * (before - after)) / 2
    area = ((left - right) * mean_y).unflatten(-1, (2, 2)).sum(-1).sum(-1)
    return area * (area > SLIVER * 4 * (half_x * half_y)[..., 0])


def _turn(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = angle.cos(), angle.sin()
    return x * cos - y * sin, x * sin + y * cos


def _clip(start: Tensor, end: Tensor, half: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """A span's ends clamped to +-half, and the share of its length that each end loses."""
    first, last = start.maximum(-half).minimum(half), end.maximum(-half).minimum(half)
    length = end - start
    length = length.where(length.abs() > SHORTEST_EDGE, 1)
    return first, last, ((first - start) / length).clamp(0, 1), ((end - last) / length).clamp(0, 1)
