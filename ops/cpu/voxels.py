"""Voxel keys and neighbour tables in Numba."""

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.ops.cpu.arrays import as_array
from sparse_cmr3d.ops.cpu.jit import helper, kernel
from sparse_cmr3d.ops.cpu.threads import run_parts
from sparse_cmr3d.ops.voxels import ORIGIN, REACH, SPREAD, X_BITS

_DIGIT = 11  # bits sorted in one pass


def sorted_keys(points: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    keys, order = (torch.empty(points.shape[:2], dtype=torch.int64) for _ in range(2))
    scenes = list(zip(as_array(points), keys.numpy(), order.numpy(), strict=True))

    def sort(b: int) -> None:
        spare, places = np.empty((2, points.shape[1]), np.int64), np.empty(1 << _DIGIT, np.int64)
        _sort_scene(*scenes[b], np.float32(scale), *spare, places)

    run_parts(sort, len(scenes))
    return keys, order


def neighbor_map(keys: Tensor, starts: Tensor) -> Tensor:
    table = torch.full((len(keys), 27), -1, dtype=torch.int32)
    all_keys, rows, bounds = as_array(keys), table.numpy(), starts.tolist()

    def link(b: int) -> None:
        start, stop = bounds[b : b + 2]
        bits = (8 * (stop - start)).bit_length()  # a sparse hash table: most look-ups are misses
        slots = np.full(1 << bits, -1, np.int32)
        _link_scene(all_keys[start:stop], start, slots, bits, rows[start:stop])

    run_parts(link, len(bounds) - 1)
    return table


@kernel
def _sort_scene(
    points: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    scale: np.float32,
    next_keys: np.ndarray,
    next_order: np.ndarray,
    places: np.ndarray,
) -> None:
    """A radix sort, lowest digit first. Its even number of passes ends in the arrays given."""
    for i in range(len(points)):
        key = 0
        for axis in range(3):
            cell = np.floor(points[i, axis] * scale)
            if abs(cell) <= REACH:
                value = int(cell) + ORIGIN
                for shift, mask in SPREAD:
                    value = (value | value << shift) & mask
                key |= value << axis
            else:
                key = -1
        keys[i], order[i] = key + 1, i  # so that -1 sorts first

    last = len(places) - 1
    for shift in range(0, 6 * _DIGIT, _DIGIT):
        for digit in range(len(places)):
            places[digit] = 0
        for i in range(len(keys)):
            places[keys[i] >> shift & last] += 1
        total = 0
        for digit in range(len(places)):
            places[digit], total = total, total + places[digit]
        for i in range(len(keys)):
            digit = keys[i] >> shift & last
            target = places[digit]
            next_keys[target], next_order[target] = keys[i], order[i]
            places[digit] = target + 1
        keys, next_keys, order, next_order = next_keys, keys, next_order, order
    for i in range(len(keys)):
        keys[i] -= 1


@kernel
def _link_scene(
    keys: np.ndarray, start: int, slots: np.ndarray, bits: int, table: np.ndarray
) -> None:
    """Look up half of each voxel's neighbours, and enter each pair from both ends."""
    for row in range(len(keys)):
        slots[_find(keys[row], keys, slots, bits)] = row
    for row in range(len(keys)):
        xs, ys = _around(keys[row], X_BITS), _around(keys[row], X_BITS << 1)
        zs = _around(keys[row], X_BITS << 2)
        table[row, 13] = start + row
        for tap in range(13):
            other = slots[_find(xs[tap % 3] | ys[tap // 3 % 3] | zs[tap // 9], keys, slots, bits)]
            if other >= 0:
                table[row, tap], table[other, 26 - tap] = start + other, start + row


@helper(forceinline=True)
def _find(key: int, keys: np.ndarray, slots: np.ndarray, bits: int) -> int:
    """The slot that holds the key's row, or the empty one where it would go."""
    last = len(slots) - 1
    slot = key * 0x2545F4914F6CDD1D >> 64 - bits & last
    while slots[slot] >= 0 and keys[slots[slot]] != key:
        slot = slot + 1 & last
    return slot


@helper
def _around(key: int, axis: int) -> tuple[int, int, int]:
    """The key's bits of one axis, one step down, as they are, and one step up."""
    own = key & axis
    return (own - 1) & axis, own, (own - axis) & axis
