"""Sampling and neighbour searches. No ``fastmath`` here: it would round distances differently."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from sparse_cmr3d.ops.cpu.arrays import as_array
from sparse_cmr3d.ops.cpu.buckets import bucket_points
from sparse_cmr3d.ops.cpu.codegen.lanes import (
    float_bits,
    highest_bit,
    lanes_equal,
    lanes_within,
    lowest_bit,
)
from sparse_cmr3d.ops.cpu.codegen.simd import LANES, load, splat, store, where
from sparse_cmr3d.ops.cpu.jit import helper, kernel
from sparse_cmr3d.ops.cpu.threads import run_parts, thread_count

_FARTHEST_CELL = 2.0**50


def farthest_indices(points: Tensor, count: int) -> Tensor:
    scenes = as_array(points)
    picks = np.zeros((len(scenes), count), np.int64)

    def sample(b: int) -> None:
        columns, index, bounds, size = bucket_points(scenes[b])
        if buckets := bounds.shape[1]:
            infinite = scenes.dtype.type(np.inf).view(f"i{scenes.itemsize}")
            nearest, farthest = (np.full(n, infinite) for n in (buckets * size, buckets + LANES))
            nearest[len(index) :] = farthest[buckets:] = -1
            changed = np.zeros(buckets + LANES, np.int32)
            _sample(columns, index, bounds, size, nearest, farthest, changed, picks[b])

    run_parts(sample, len(scenes))
    return torch.from_numpy(picks)


def ball_indices(points: Tensor, centers: Tensor, radius: float, limit: int) -> Tensor:
    scenes, balls = as_array(points), as_array(centers)
    found = np.full((*balls.shape[:2], limit), -1, np.int64)
    with np.errstate(over="ignore"):
        squared = scenes.dtype.type(radius * radius)
    # Spare threads share a scene's centres. Each streams all its points, so few pay off.
    shares = max(1, min(thread_count() // max(len(scenes), 1), 4, balls.shape[1]))

    def query(part: int) -> None:
        scene, share = divmod(part, shares)
        own = slice(balls.shape[1] * share // shares, balls.shape[1] * (share + 1) // shares)
        _search(scenes[scene], balls[scene, own], radius, squared, found[scene, own])

    run_parts(query, len(scenes) * shares)
    return torch.from_numpy(found)


def nearest_indices(known: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    if known.dtype != torch.float32 or known.shape[1] > 2**24:  # the kernel counts in float32
        return NotImplemented
    count = wanted.shape[1]
    scenes, columns = as_array(known), as_array(pad(wanted.mT, (0, -count % LANES)))
    index, squared = np.empty_like(columns), np.empty_like(columns)
    run_parts(lambda b: _nearest(scenes[b], columns[b], index[b], squared[b]), len(scenes))
    index, squared = index.mT[:, :count].astype(np.int64, "C"), squared.mT[:, :count].copy()
    return torch.from_numpy(index), torch.from_numpy(squared)


def selected_rows(values: Tensor, index: Tensor) -> Tensor:
    rows = values.flatten(0, 1).index_select(0, _batch_rows(index, values.shape[1]).flatten())
    return rows.view(*index.shape, values.shape[2])


def weighted_rows(features: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    if not (index.numel() and features.numel()):
        return NotImplemented
    dtype = torch.promote_types(features.dtype, weight.dtype)
    sums = embedding_bag(
        _batch_rows(index.flatten(1), features.shape[1]).reshape(-1, index.shape[2]),
        features.flatten(0, 1).to(dtype),
        mode="sum",
        per_sample_weights=weight.flatten(0, 1).to(dtype),
    )
    return sums.unflatten(0, index.shape[:2])


def _search(
    points: np.ndarray, centers: np.ndarray, radius: float, squared: float, found: np.ndarray
) -> None:
    """Stream the points, in index order, past the balls that touch their cell of a hashed grid."""
    reach = min(radius * 1.0001, 1e300)  # covers the rounding of a distance, and is finite
    scale = 0.499 / reach  # a ball touches at most two cells on an axis
    bits = len(centers).bit_length() + 3  # at least a slot for each of a ball's eight cells
    starts, ends = np.zeros((2, 1 << bits), np.int64)
    slots, owners = np.empty((2, 8 * len(centers)), np.int64)
    columns = np.zeros((3, len(owners) + LANES), centers.dtype)
    grid = scale, bits, starts, ends, columns, owners
    _list_balls(centers, reach, slots, *grid)
    _query(points, squared, *grid, np.zeros(len(centers), np.int64), found)


def _batch_rows(index: Tensor, length: int) -> Tensor:
    """(B, M) indices into scenes of that length -> indices into all their rows together."""
    if index.numel() and not (index.min() >= 0 and index.max() < length):
        raise ValueError(f"index runs from {index.min()} to {index.max()}, not 0 to {length - 1}")
    return index + torch.arange(len(index))[:, None] * length


@kernel
def _sample(
    columns: np.ndarray,
    index: np.ndarray,
    bounds: np.ndarray,
    size: int,
    nearest: np.ndarray,
    farthest: np.ndarray,
    changed: np.ndarray,
    picks: np.ndarray,
) -> None:
    """A pick updates only the buckets whose bounds are nearer to it than their farthest point.

    ``nearest`` has the `float_bits` of each point's squared distance to the picks, and ``farthest``
    the largest of those in each bucket.
    """
    total, buckets = len(index), bounds.shape[1]
    for step in range(len(picks)):
        top = farthest[0]
        for bucket in range(buckets):
            top = max(top, farthest[bucket])
        pick = -1
        for first in range(0, buckets, LANES):
            tied = lanes_equal(farthest, first, top)
            while tied:
                bucket, tied = first + lowest_bit(tied), tied & (tied - 1)
                for start in range(bucket * size, (bucket + 1) * size, LANES):
                    hits = lanes_equal(nearest, start, top)
                    while hits:
                        i, hits = start + lowest_bit(hits), hits & (hits - 1)
                        pick = i if pick < 0 or index[i] < index[pick] else pick
        picks[step] = index[pick]
        if top == 0:
            picks[step:] = index[pick]
            return

        x, y, z = columns[0, pick], columns[1, pick], columns[2, pick]
        for bucket in range(buckets):
            dx = _gap(x, bounds[0, bucket], bounds[3, bucket])
            dy = _gap(y, bounds[1, bucket], bounds[4, bucket])
            dz = _gap(z, bounds[2, bucket], bounds[5, bucket])
            changed[bucket] = float_bits(dx * dx + dy * dy + dz * dz) < farthest[bucket]
        for first in range(0, buckets, LANES):
            hits = lanes_equal(changed, first, 1)
            while hits:
                bucket, hits = first + lowest_bit(hits), hits & (hits - 1)
                largest, end = float_bits(x - x), min(total, (bucket + 1) * size)
                for j in range(np.uint64(bucket * size), np.uint64(end)):
                    dx, dy, dz = columns[0, j] - x, columns[1, j] - y, columns[2, j] - z
                    nearest[j] = min(nearest[j], float_bits(dx * dx + dy * dy + dz * dz))
                    largest = max(largest, nearest[j])
                farthest[bucket] = largest


@helper
def _gap(value: float, low: float, high: float) -> float:
    clamped = value if value > low else low
    return (clamped if clamped < high else high) - value


@kernel
def _query(
    points: np.ndarray,
    squared: float,
    scale: float,
    bits: int,
    starts: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
    filled: np.ndarray,
    found: np.ndarray,
) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if x != x:
            continue
        slot = _slot(_cell(x * scale), _cell(y * scale), _cell(z * scale), bits)
        first, end = starts[slot], ends[slot]
        # Backwards, so that the list's last entry, already seen, can take a full ball's place.
        for start in range(first + ((end - first - 1) & -LANES), first - 1, -LANES):
            hits = lanes_within(columns, start, x, y, z, squared) & (
                (1 << min(end - start, LANES)) - 1
            )
            while hits:
                lane = highest_bit(hits)
                hits ^= 1 << lane
                entry = np.uint64(start + lane)
                ball = np.uint64(owners[entry])
                if filled[ball] < found.shape[1]:
                    found[ball, np.uint64(filled[ball])] = i
                    filled[ball] += 1
                else:
                    end -= 1
                    owners[entry] = owners[end]
                    for axis in range(3):
                        columns[axis, entry] = columns[axis, end]
        ends[slot] = end


@kernel
def _list_balls(
    centers: np.ndarray,
    reach: float,
    slots: np.ndarray,
    scale: float,
    bits: int,
    starts: np.ndarray,
    ends: np.ndarray,
    columns: np.ndarray,
    owners: np.ndarray,
) -> None:
    """Each slot's start and end in a list of balls, and that list's (3, n) centres and indices."""
    for ball in range(len(centers)):
        x, y, z = centers[ball, 0], centers[ball, 1], centers[ball, 2]
        finite = math.isfinite(x) & math.isfinite(y) & math.isfinite(z)
        i, j, k = _cell((x - reach) * scale), _cell((y - reach) * scale), _cell((z - reach) * scale)
        for corner in range(8):
            slot = np.int64(_slot(i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2), bits))
            slots[8 * ball + corner] = slot if finite else -1
            ends[slot] += finite

    total = 0
    for each in range(len(starts)):
        length = ends[each]
        starts[each] = ends[each] = total
        total += length
    for entry in range(len(slots)):
        if slots[entry] >= 0:
            place = np.uint64(ends[slots[entry]])
            ends[slots[entry]] += 1
            owners[place] = entry >> 3
            for axis in range(3):
                columns[axis, place] = centers[entry >> 3, axis]


@helper
def _cell(place: float) -> int:
    place = place if place > -_FARTHEST_CELL else -_FARTHEST_CELL  # NaN too
    return int(np.floor(place if place < _FARTHEST_CELL else _FARTHEST_CELL))


@helper
def _slot(i: int, j: int, k: int, bits: int) -> np.uint64:
    """A cell's hash. Its low bits are the cell's parities, so a ball's eight cells never clash."""
    mixed = i * 0x1E3779B97F4A7C15 + j * 0x42B2AE3D27D4EB4F + k * 0x165667B19E3779F9
    return np.uint64((mixed >> 30 << 3 | (i & 1) << 2 | (j & 1) << 1 | k & 1) & ((1 << bits) - 1))


@kernel
def _nearest(known: np.ndarray, wanted: np.ndarray, index: np.ndarray, squared: np.ndarray) -> None:
    """All but ``known`` are (3, N). Each lane ranks the known points for one wanted point."""
    for start in range(0, wanted.shape[1], LANES):
        x, y, z = load(wanted, 0, start), load(wanted, 1, start), load(wanted, 2, start)
        d0 = d1 = d2 = splat(np.inf)
        i = i0 = i1 = i2 = splat(0)
        for row in range(len(known)):
            px, py, pz = known[row, 0], known[row, 1], known[row, 2]
            dx, dy, dz = splat(px) - x, splat(py) - y, splat(pz) - z
            d = dx * dx + dy * dy + dz * dz
            first, second, third = d0 > d, d1 > d, d2 > d
            d2, i2 = where(second, d1, where(third, d, d2)), where(second, i1, where(third, i, i2))
            d1, i1 = where(first, d0, where(second, d, d1)), where(first, i0, where(second, i, i1))
            d0, i0 = where(first, d, d0), where(first, i, i0)
            i += splat(1)
        for rank, (distance, place) in enumerate(((d0, i0), (d1, i1), (d2, i2))):
            store(distance, squared, rank, start)
            store(place, index, rank, start)
