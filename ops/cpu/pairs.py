"""The true (centre, neighbour) pairs as a flat list, cut into tiles and shared among threads."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np
from torch import Tensor

from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, zeros
from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.ops.cpu.threads import run_parts, thread_count

R = TypeVar("R")

# The pairs of a tile pass through every step of a kernel while they are in cache.
TILE = 192


class Pairs(NamedTuple):
    """Pairs in the order of their centres. Rows count through all the scenes: B * N, or B * M."""

    sources: np.ndarray  # (P,) each pair's source row
    centers: np.ndarray  # (P,) each pair's centre row
    starts: np.ndarray  # (B * M + 1,) each centre's first pair
    tiles: np.ndarray  # (T + 1,) each tile's first centre
    capacity: int  # the most pairs that a tile can hold

    @classmethod
    def of(cls, neighbors: Tensor, sources: int | None = None) -> "Pairs":
        """From (B, M, K) neighbours among ``sources`` points a scene; None if no source is read."""
        if sources is not None and neighbors.numel() and neighbors.max() >= sources:
            raise ValueError(f"neighbour {int(neighbors.max())} is not among {sources} points")
        if len(neighbors) * max(sources or 0, neighbors.shape[1]) >= 2**32:
            raise ValueError("a batch must have fewer than 2**32 points")
        capacity = max(TILE, neighbors.shape[2])
        ends = np.empty((2, neighbors.numel()), np.uint32)
        starts, tiles = np.empty((2, neighbors.shape[:2].numel() + 2), np.int64)
        count, last = _list_pairs(as_array(neighbors), sources or 0, capacity, *ends, starts, tiles)
        return cls(ends[0, :count], ends[1, :count], starts[:-1], tiles[: last + 2], capacity)

    def split(self) -> list["Pairs"]:
        """Equal runs of tiles, one a thread. Fixed shares keep every sum's order the same."""
        tiles = len(self.tiles) - 1
        count = max(1, min(thread_count(), tiles))
        return [
            self._replace(tiles=self.tiles[tiles * i // count : tiles * (i + 1) // count + 1])
            for i in range(count)
        ]

    def map(self, work: Callable[["Pairs"], R]) -> list[R]:
        """``work`` on each thread's share."""
        shares = self.split()
        return run_parts(lambda i: work(shares[i]), len(shares))


class Gradients(NamedTuple):
    """Where one thread adds its pairs' gradients, which are those of ``source - center``.

    Only its first scene can be shared with earlier threads. It adds that one to a copy of its own.
    """

    source: np.ndarray  # (B * N, C)
    center: np.ndarray  # (B * M, C)
    copy: np.ndarray  # (N, C), or empty if no scene is shared
    copy_start: int  # the source row that the copy starts at


def scatter(
    pairs: Pairs, source: Tensor, center: Tensor, work: Callable[[Pairs, Gradients], R]
) -> tuple[Tensor, Tensor, list[R]]:
    """Run ``work`` on each share: the gradients of ``source`` and ``center``, and its results."""
    (scenes, points, width), centers = source.shape, center.shape[1]
    to_source, to_center = zeros(scenes * points, width), zeros(scenes * centers, width)
    shares = pairs.split()

    def run(i: int) -> tuple[Gradients, R]:
        scene, earlier_centers = divmod(int(shares[i].tiles[0]), max(centers, 1))
        copy = zeros(points if earlier_centers else 0, width)
        gradients = Gradients(to_source, to_center, copy, scene * points)
        return gradients, work(shares[i], gradients)

    results = run_parts(run, len(shares))
    for (_, _, copy, start), _ in results:
        as_tensor(to_source)[start : start + len(copy)].add_(as_tensor(copy))
    # Reshaped as arrays, since autograd adds gradients in place only if they are not views.
    totals = as_tensor(to_source.reshape(source.shape)), as_tensor(to_center.reshape(center.shape))
    return *totals, [result for _, result in results]


@kernel
def _list_pairs(
    neighbors: np.ndarray,
    points: int,
    capacity: int,
    sources: np.ndarray,
    centers: np.ndarray,
    starts: np.ndarray,
    tiles: np.ndarray,
) -> tuple[int, int]:
    """Fill the arrays of `Pairs`. Returns the number of pairs, and the last tile."""
    scenes, per_scene, limit = neighbors.shape
    pair = center = tile = starts[0] = tiles[0] = 0
    for scene in range(scenes):
        for m in range(per_scene):
            for k in range(limit):
                if neighbors[scene, m, k] < 0:
                    break
                sources[pair], centers[pair] = scene * points + neighbors[scene, m, k], center
                pair += 1
            if pair - starts[tiles[tile]] > capacity:
                tile += 1
                tiles[tile] = center
            center += 1
            starts[center] = pair
    tiles[tile + 1] = center
    return pair, tile
