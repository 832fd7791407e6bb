"""Voxels at several scales, and the tables that say which of them a convolution joins.

A voxel's key interleaves the bits of its three coordinates, x lowest. Sorting by key walks each
scene along a Morton curve, and dropping the last three bits gives the key of the voxel twice as
large, so one sort serves every level and its order is the same on every device.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sparse_cmr3d.ops.dispatch import registered
from sparse_cmr3d.ops.loops import repeat
from sparse_cmr3d.ops.sparse_conv import transpose_map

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
    pyramid = torch.stack([keys >> 3 * level for level in range(levels)])
    opens = pyramid != pad(pyramid, (1, 0), value=-2)[..., :-1]
    starts = pad(opens.sum(2).cumsum(1, dtype=torch.int32), (1, 0))
    *totals, strays = torch.cat([starts[:, -1], (keys[:, :1] < 0).sum()[None]]).tolist()
    if torch.compiler.is_compiling():
        torch._check(strays == 0)
        for total in totals:
            torch._check(total >= 1)
    elif strays:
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
    first = (found % torch.sym_max(order.shape[0], 1)).split(totals)
    return [Voxels(level_keys[i], starts[i], rows[i], order, first[i]) for i in range(levels)]


@registered(lambda p, _: tuple(p.new_empty(p.shape[:2], dtype=torch.int64) for _ in range(2)))
def sorted_keys(points: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Each scene's (B, N) keys, -1 for a point out of reach, and the stable order that sorts it."""
    cells = (points * scale).floor()
    inside = (cells.abs() <= REACH).all(-1)
    x, y, z = _spread(cells.long() + ORIGIN).unbind(-1)
    keys, order = (x | y << 1 | z << 2).where(inside, -1).sort(stable=True)
    return keys, order


@registered(lambda keys, _: keys.new_empty((keys.shape[0], 27), dtype=torch.int32))
def neighbor_map(keys: Tensor, starts: Tensor) -> Tensor:
    """The (V, 27) int32 rows at offsets -1 to 1 from each voxel, x varying fastest; -1 if empty."""
    steps = torch.arange(-1, 2, device=keys.device)
    x, y, z = _spread(_decode(keys)[..., None] + steps).unbind(1)
    around = x[:, None, None] | y[:, None, :, None] << 1 | z[..., None, None] << 2
    # Whoever is at my offset k has me at the opposite one, so half of them are looked up.
    half = _find(keys, starts.long(), around.flatten(1)[:, :14]).int()
    return torch.cat([half, transpose_map(half[:, :13], keys.shape[0]).flip(1)], 1)


def rows_above(fine: Voxels, coarse: Voxels) -> Tensor:
    """(V,) int32: the row of ``coarse`` that holds each voxel of ``fine``."""
    return coarse.rows.flatten().index_select(0, fine.order.index_select(0, fine.first))


def some_points(voxels: Voxels) -> Tensor:
    """(V,) a point of each voxel, among the batch's. The first would lie in its lowest corner."""
    ends = torch.cat([voxels.first[1:], voxels.first.new_full((1,), voxels.order.shape[0])])
    return voxels.order.index_select(0, voxels.first + voxels.keys % 509 % (ends - voxels.first))


def child_map(fine: Voxels, coarse: Voxels) -> Tensor:
    """The (V, 8) int32 rows of ``fine`` in each voxel of the next level, x varying fastest."""
    slot = (fine.keys & 7).add_(rows_above(fine, coarse), alpha=8)
    children = torch.arange(slot.shape[0], dtype=torch.int32, device=slot.device)
    return (
        children.new_full((coarse.keys.shape[0] * 8,), -1).scatter_(0, slot, children).view(-1, 8)
    )


def sum_by_voxel(points: Tensor, values: Tensor, size: float) -> tuple[Tensor, Tensor]:
    """(N, 3), (N, C) -> each voxel's (V, C) sums and its (V,) first row, in the order of those."""
    (voxels,) = voxelize(points[None], size)
    sums = values.new_zeros((voxels.keys.shape[0], values.shape[1]))
    sums = sums.scatter_add(0, voxels.rows.T.long().expand_as(values), values)
    first, order = voxels.order.index_select(0, voxels.first).sort()
    return sums.index_select(0, order), first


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
    bounds = torch.cat([voxels.first, row.new_full((1,), voxels.order.shape[0])])
    begin = bounds[row]
    within = place % (2 * count) * (bounds[row + 1] - begin) // (2 * count)
    return voxels.order[begin + within] % voxels.rows.shape[1]


def _find(keys: Tensor, starts: Tensor, wanted: Tensor) -> Tensor:
    """The rows of (V, K) keys, or -1, each in the scene of its own row: a binary search."""
    rows = torch.arange(keys.shape[0], device=keys.device)
    scene = (rows[:, None] >= starts[1:]).sum(1, keepdim=True)
    first, last = starts[scene], starts[scene + 1] - 1

    def key_at(place: Tensor) -> Tensor:
        return keys.gather(0, place.flatten()).view_as(place)

    def halve(stride: Tensor, place: Tensor) -> tuple[Tensor]:
        return (place + stride * (key_at((place + stride).minimum(last)) <= wanted),)

    strides = 2 ** torch.arange(30, -1, -1, device=keys.device)
    (place,) = repeat(strides[strides < keys.shape[0]], halve, first.expand_as(wanted).clone())
    place = place.minimum(last)
    return place.where(key_at(place) == wanted, -1)


def _spread(cells: Tensor) -> Tensor:
    for shift, mask in SPREAD:
        cells = (cells | cells << shift) & mask
    return cells


def _decode(keys: Tensor) -> Tensor:
    cells = torch.stack([keys, keys >> 1, keys >> 2], -1)
    for shift, mask in reversed(SPREAD):
        cells = cells & mask
        cells = cells | cells >> shift
    return cells & (1 << BITS) - 1
