"""Voxels at several scales, and the tables that say which of them a convolution joins.

A voxel's key interleaves the bits of its three coordinates, x lowest. Sorting by key walks each
scene along a Morton curve, and dropping the last three bits gives the key of the voxel twice as
large, so one sort serves every level and its order is the same on every device.
"""

import math
from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor

from sparse_cmr3d.ops.dispatch import accelerated

BITS = 21
ORIGIN = 1 << (BITS - 1)  # added to coordinates, to make them positive
REACH = ORIGIN - 2  # in voxels from the origin: the margin keeps neighbours' keys from wrapping
# Five steps of `(value | value << shift) & mask` move bit i of a coordinate to bit 3i.
SPREAD = (
    (32, 0x001F00000000FFFF),
    (16, 0x001F0000FF0000FF),
    (8, 0x100F00F00F00F00F),
    (4, 0x10C30C30C30C30C3),
    (2, 0x1249249249249249),
)
X_BITS = SPREAD[-1][1]


class Voxels(NamedTuple):
    """The V occupied voxels of one size, by scene and then by key."""

    keys: Tensor  # (V,) int64
    starts: Tensor  # (B + 1,) int32: each scene's first row, and then V
    rows: Tensor  # (B, N) int32: each point's voxel
    order: Tensor  # (B * N,) int64: the batch's points, by voxel
    first: Tensor  # (V,) int64: where in `order` each voxel's points begin


def voxelize(points: Tensor, size: float, levels: int = 1) -> list[Voxels]:
    """The voxels of (B, N, 3) points at ``size``, twice that, and so on.

    A point's coordinates are ``floor(points * (1 / size))`` in float32.
    """
    if not (size > 0 and 1 <= levels < BITS):
        raise ValueError(f"voxels need a positive size and 1 to {BITS - 1} levels")
    scenes, count, _ = points.shape
    keys, order = sorted_keys(points.detach().float(), 1 / size)
    shifts = torch.arange(0, 3 * levels, 3, device=points.device)
    pyramid = keys >> shifts[:, None, None]
    opens = torch.ones_like(pyramid, dtype=torch.bool)
    torch.ne(pyramid[..., 1:], pyramid[..., :-1], out=opens[..., 1:])
    starts = torch.nn.functional.pad(opens.sum(2).cumsum(1, dtype=torch.int32), (1, 0))
    *totals, strays = torch.cat([starts[:, -1], (keys[:, :1] < 0).sum()[None]]).tolist()
    if strays:
        raise ValueError(
            f"points must be finite and within {REACH * size:,.0f} of the origin along each axis"
            f" for voxels of {size:g}"
        )
    # One running sum over all levels: CUDA is far slower at a few long rows.
    running = opens.flatten().cumsum(0, dtype=torch.int32).view(opens.shape)
    running = running - running[:, :1, :1]
    rows = torch.empty_like(running).scatter_(2, order.expand_as(running), running)
    order = (order + torch.arange(scenes, device=points.device)[:, None] * count).flatten()
    found = opens.flatten().nonzero()[:, 0]
    level_keys = pyramid.flatten().index_select(0, found).split(totals)
    first = (found % max(len(order), 1)).split(totals)
    return [Voxels(level_keys[i], starts[i], rows[i], order, first[i]) for i in range(levels)]


@accelerated
def sorted_keys(points: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Each scene's (B, N) keys, -1 for a point out of reach, and the stable order that sorts it."""
    cells = (points * scale).floor()
    inside = (cells.abs() <= REACH).all(-1)
    keys, order = _encode(cells.long() + ORIGIN).where(inside, -1).sort(stable=True)
    return keys, order


@accelerated
def neighbor_map(keys: Tensor, starts: Tensor) -> Tensor:
    """The (V, 27) int32 rows at offsets -1 to 1 from each voxel, x varying fastest; -1 if empty."""
    offsets = torch.tensor(list(product((-1, 0, 1), repeat=3)), device=keys.device).flip(1)
    table = keys.new_empty((len(keys), 27), dtype=torch.int32)
    for start, stop in pairwise(starts.tolist()):
        scene = keys[start:stop]
        wanted = _encode(_decode(scene)[:, None] + offsets)
        place = torch.searchsorted(scene, wanted).clamp(max=stop - start - 1)
        table[start:stop] = (place + start).where(scene[place] == wanted, -1)
    return table


def child_map(fine: Voxels, coarse: Voxels) -> Tensor:
    """The (V, 8) int32 rows of ``fine`` in each voxel of the next level, x varying fastest."""
    parent = coarse.rows.flatten().index_select(0, fine.order.index_select(0, fine.first))
    slot = (fine.keys & 7).add_(parent, alpha=8)
    children = torch.arange(len(slot), dtype=torch.int32, device=slot.device)
    return children.new_full((len(coarse.keys) * 8,), -1).scatter_(0, slot, children).view(-1, 8)


def voxel_coordinates(voxels: Voxels, level: int = 0) -> Tensor:
    """(V, 4) int32: the scene, and the voxel's lowest corner in voxels of level 0."""
    scene = voxels.first // max(voxels.rows.shape[1], 1)
    return torch.cat([scene[:, None], (_decode(voxels.keys) << level) - ORIGIN], 1).int()


def spread_sample(voxels: Voxels, count: int) -> Tensor:
    """(B, count) points at equal steps through each scene's voxels, however many points they hold.

    The steps are visited in golden-ratio order, so that a prefix covers the scene too. A scene
    with few points repeats some.
    """
    stride = round(count * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, count) > 1:
        stride += 1
    steps = torch.arange(count, device=voxels.keys.device) * stride % count
    # In integers, as 2 * count-ths of a voxel, so that every device picks the same points.
    place = (2 * steps + 1) * voxels.starts.diff()[:, None]
    row = voxels.starts[:-1, None] + place // (2 * count)
    bounds = torch.nn.functional.pad(voxels.first, (0, 1), value=len(voxels.order))
    begin = bounds[row]
    within = place % (2 * count) * (bounds[row + 1] - begin) // (2 * count)
    return voxels.order[begin + within] % voxels.rows.shape[1]


def _encode(cells: Tensor) -> Tensor:
    for shift, mask in SPREAD:
        cells = (cells | cells << shift) & mask
    return cells[..., 0] | cells[..., 1] << 1 | cells[..., 2] << 2


def _decode(keys: Tensor) -> Tensor:
    cells = torch.stack([keys, keys >> 1, keys >> 2], -1)
    for shift, mask in reversed(SPREAD):
        cells = cells & mask
        cells = cells | cells >> shift
    return cells & (1 << BITS) - 1
