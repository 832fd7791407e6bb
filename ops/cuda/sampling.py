# mypy: allow-untyped-defs
"""Farthest point sampling, many picks a round.

Each pick depends on the last, so the time is the latency of one pick, which is short only when
its points are in one program's registers. A small cloud fits. A large one takes rounds:

1. Many programs bring their share of the distances up to date, and list their farthest points.
2. One program samples from the lists alone, for as long as its pick beats the end of every list.
   Distances only shrink, so no point outside the lists could have been picked instead.

The host cannot wait to see how many rounds a cloud needs. It launches enough for a scan, rounds
with nothing to do return at once, and a last kernel takes any remaining picks one at a time.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from sparse_cmr3d.ops.cuda.distance import EXACT, load_points, squared_distance

SHARE = 1024  # points of one program in step 1
LISTS = 64  # at least
LISTED = 2048  # points in all those lists together
MOST_LISTED = 8192  # what the registers of one program hold
MOST_POINTS = SHARE * MOST_LISTED // 2

_LOWEST = tl.constexpr(-(2**31))
_HIGHEST = tl.constexpr(2**31 - 1)


def sample(points: Tensor, count: int) -> Tensor:
    """(B, N, 3) contiguous float32 points -> (B, count)."""
    batch, total, _ = points.shape
    picks = points.new_empty((batch, count), dtype=torch.int64)
    if total <= MOST_LISTED:
        size = max(SHARE, triton.next_power_of_2(total))
        _sample_all[(batch,)](points, picks, total, count, size, num_warps=_warps(size), **EXACT)
        return picks

    lists = max(LISTS, triton.next_power_of_2(triton.cdiv(total, SHARE)))
    size = LISTED if lists == LISTS else MOST_LISTED
    rounds = _rounds(total, count)
    nearest = points.new_empty((batch, total))
    listed = points.new_empty((batch, size), dtype=torch.int32)
    # Round r applies the picks from taken[r] to taken[r + 1], and adds those up to taken[r + 2].
    taken = points.new_zeros((rounds + 2, batch), dtype=torch.int32)
    state = points, picks, nearest, taken
    for turn in range(rounds + 1):
        sizes = turn, total, count, size // lists
        _update_and_list[(lists, batch)](*state, listed, *sizes, SHARE, **EXACT)
        if turn < rounds:
            _sample_listed[(batch,)](*state, listed, *sizes, size, num_warps=_warps(size), **EXACT)
    _sample_rest[(batch,)](*state, rounds, total, count, 4 * SHARE, num_warps=16, **EXACT)
    return picks


def _rounds(total: int, count: int) -> int:
    """About half as many again as real scans need, where a round adds 40% to the picks so far."""
    growing = (2 * math.log2(count) + 2) * math.sqrt(max(1, total / 40_000))
    return min(count, math.ceil(growing + count / 256))


def _warps(size: int) -> int:
    return max(4, min(16, size // 256))


@triton.jit
def _unreached(x, y, z):
    """The distances before the first pick. A point that is not finite is below every other."""
    largest = 3.4028234663852886e38
    finite = (tl.abs(x) <= largest) & (tl.abs(y) <= largest) & (tl.abs(z) <= largest)
    return tl.where(finite, float("inf"), -1.0)


@triton.jit
def _reach(nearest, x, y, z, points, pick):
    """The distances after one more pick."""
    pick = points + 3 * pick
    squared = squared_distance(x, y, z, tl.load(pick), tl.load(pick + 1), tl.load(pick + 2))
    return tl.where(squared < nearest, squared, nearest)


@triton.jit
def _key(nearest):
    """Distances order as their bits do, and a warp reduces integers in one instruction."""
    return nearest.to(tl.int32, bitcast=True)


@triton.jit
def _best(key, index):
    """The largest key, and the lowest index that has it."""
    top = tl.max(key)
    return top, tl.min(tl.where(key == top, index, _HIGHEST))


@triton.jit(do_not_specialize=["total", "count"])
def _sample_all(points, picks, total, count, SIZE: tl.constexpr):
    scene = tl.program_id(0).to(tl.int64)
    points += scene * total * 3
    index = tl.arange(0, SIZE)
    x, y, z = load_points(points, index, total)
    nearest = _unreached(x, y, z)
    for step in range(count):
        _top, pick = _best(_key(nearest), index)
        tl.store(picks + scene * count + step, pick)
        nearest = _reach(nearest, x, y, z, points, pick)


@triton.jit(do_not_specialize=["turn", "total", "count"])
def _update_and_list(
    points, picks, distances, taken, listed, turn, total, count,
    LENGTH: tl.constexpr, SHARE: tl.constexpr,
):  # fmt: skip
    part, parts = tl.program_id(0), tl.num_programs(0)
    scene, scenes = tl.program_id(1).to(tl.int64), tl.num_programs(1)
    first = tl.load(taken + turn * scenes + scene)
    last = tl.load(taken + (turn + 1) * scenes + scene)
    if last < count:
        points += scene * total * 3
        distances += scene * total
        # Interleaved shares are alike even in a sorted scan, so their lists end at like distances.
        index = tl.arange(0, SHARE) * parts + part
        x, y, z = load_points(points, index, total)
        if turn == 0:
            nearest = _unreached(x, y, z)
        else:
            nearest = tl.load(distances + index, index < total, -1.0)
        for step in tl.range(first, last, loop_unroll_factor=4):
            nearest = _reach(nearest, x, y, z, points, tl.load(picks + scene * count + step))
        tl.store(distances + index, nearest, index < total)

        key = _key(nearest)
        for place in range(LENGTH):
            _top, farthest = _best(key, index)
            tl.store(listed + (scene * parts + part) * LENGTH + place, farthest)
            key = tl.where(index == farthest, _LOWEST, key)


@triton.jit(do_not_specialize=["turn", "total", "count"])
def _sample_listed(
    points, picks, distances, taken, listed, turn, total, count,
    LENGTH: tl.constexpr, SIZE: tl.constexpr,
):  # fmt: skip
    scene, scenes = tl.program_id(0).to(tl.int64), tl.num_programs(0)
    step = tl.load(taken + (turn + 1) * scenes + scene)
    if step < count:
        points += scene * total * 3
        place = tl.arange(0, SIZE)
        index = tl.load(listed + scene * SIZE + place)
        x, y, z = load_points(points, index, total)
        nearest = tl.load(distances + scene * total + index, index < total, -1.0)
        ends = tl.where(place % LENGTH == LENGTH - 1, _key(nearest), _LOWEST)
        bar, bar_index = _best(ends, index)
        top, pick = _best(_key(nearest), index)
        while (step < count) & ((top > bar) | ((top == bar) & (pick <= bar_index))):
            tl.store(picks + scene * count + step, pick)
            step += 1
            nearest = _reach(nearest, x, y, z, points, pick)
            top, pick = _best(_key(nearest), index)
    tl.store(taken + (turn + 2) * scenes + scene, step)


@triton.jit(do_not_specialize=["turn", "total", "count"])
def _sample_rest(points, picks, distances, taken, turn, total, count, TILE: tl.constexpr):
    scene, scenes = tl.program_id(0).to(tl.int64), tl.num_programs(0)
    points += scene * total * 3
    distances += scene * total
    first = tl.load(taken + (turn + 1) * scenes + scene)
    pick = tl.load(picks + scene * count).to(tl.int32)  # applying a pick twice changes nothing
    for step in range(first, count):
        best_key = tl.full((TILE,), _LOWEST, tl.int32)
        best_index = tl.zeros((TILE,), tl.int32)
        for start in range(0, total, TILE):
            index = start + tl.arange(0, TILE)
            x, y, z = load_points(points, index, total)
            nearest = _reach(tl.load(distances + index, index < total, -1.0), x, y, z, points, pick)
            tl.store(distances + index, nearest, index < total)
            best_index = tl.where(_key(nearest) > best_key, index, best_index)
            best_key = tl.maximum(_key(nearest), best_key)
        tl.debug_barrier()  # the next step reads what this one stored
        _top, pick = _best(best_key, best_index)
        tl.store(picks + scene * count + step, pick)
