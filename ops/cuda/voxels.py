# mypy: allow-untyped-defs
"""Voxel keys and neighbour tables in Triton."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparse_cmr3d.ops.voxels import BITS, ORIGIN, REACH, X_BITS


def sorted_keys(points: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    keys = points.new_empty(points.shape[:2], dtype=torch.int64)
    if count := keys.numel():
        grid = (triton.cdiv(count, 256),)
        _keys[grid](points.contiguous(), keys, count, scale, BITS, ORIGIN, REACH, BLOCK=256)
    keys, order = keys.sort(stable=True)
    return keys, order


def neighbor_map(keys: Tensor, starts: Tensor) -> Tensor:
    table = keys.new_empty((len(keys), 27), dtype=torch.int32)
    if count := len(keys):
        sizes = count, len(starts), count.bit_length()
        grid = (triton.cdiv(count, 16),)
        _neighbors[grid](keys.contiguous(), starts.contiguous(), table, *sizes, X_BITS, BLOCK=16)
    return table


@triton.jit(do_not_specialize=["count"])
def _keys(
    points, keys, count, scale,
    BITS: tl.constexpr, ORIGIN: tl.constexpr, REACH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    point = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    key = tl.zeros((BLOCK,), tl.int64)
    for axis in tl.static_range(3):
        cell = tl.floor(tl.load(points + 3 * point + axis, mask=point < count, other=0.0) * scale)
        inside = tl.abs(cell) <= REACH
        value = tl.where(inside, cell, 0.0).to(tl.int64) + ORIGIN
        for bit in tl.static_range(BITS):
            key |= ((value >> bit) & 1) << (3 * bit + axis)
        key = tl.where(inside, key, -1)
    tl.store(keys + point, key, mask=point < count)


# Levels are views of one buffer, so their alignment varies.
@triton.jit(
    do_not_specialize=["count", "bounds", "steps"],
    do_not_specialize_on_alignment=["keys", "starts"],
)
def _neighbors(
    keys, starts, table, count, bounds, steps, X_BITS: tl.constexpr, BLOCK: tl.constexpr
):
    """A binary search within the voxel's scene for each of its neighbours' keys."""
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    tap = tl.arange(0, 32)[None, :]
    active = (row < count) & (tap < 27)
    key = tl.load(keys + row, mask=row < count, other=0)
    wanted = (
        _step(key, tap % 3, X_BITS)
        | _step(key, tap // 3 % 3, X_BITS << 1)
        | _step(key, tap // 9, X_BITS << 2)
    )

    start, stop = tl.zeros_like(row), tl.zeros_like(row) + count
    for i in range(bounds):
        bound = tl.load(starts + i)
        start = tl.where(bound <= row, bound, start)
        stop = tl.where(bound > row, tl.minimum(bound, stop), stop)

    place = start + tl.zeros_like(tap)  # the last row whose key is not above the wanted one
    for i in range(steps):
        ahead = place + (1 << (steps - 1 - i))
        within = active & (ahead < stop)
        seen = tl.load(keys + ahead, mask=within, other=0)
        place = tl.where(within & (seen <= wanted), ahead, place)
    found = tl.load(keys + place, mask=active, other=0) == wanted
    tl.store(table + row.to(tl.int64) * 27 + tap, tl.where(found, place, -1), mask=active)


@triton.jit
def _step(key, side, AXIS: tl.constexpr):
    """The key's bits of one axis: a step down, as they are, or a step up, for sides 0, 1 and 2."""
    own = key & AXIS
    return tl.where(side == 0, own - 1, tl.where(side == 1, own, own - AXIS)) & AXIS
