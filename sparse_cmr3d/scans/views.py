"""What the judge is shown: a room-sized part of a scan, stood on what may be its floor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.scans.directions import ALONG
from sparse_cmr3d.scans.patches import Patches

COLUMNS, LAYERS = 32, 48
# Metres.
COLUMN, LAYER = 0.15, 0.075
SIDE = COLUMNS * COLUMN
UNDER = 4.5 * LAYER  # how much is shown below the base
BAND = 0.12  # the thickness of a level surface, with its noise and its warp
STANDING = 1.5  # furniture is mostly lower
RUN = 1024  # points that are projected together, with vector instructions


class Base(NamedTuple):
    """A height at which the floor may be."""

    height: float
    area: float  # of the level surface there; 0 if it is only where the scan ends


class View(NamedTuple):
    grid: np.ndarray  # (COLUMNS, COLUMNS, LAYERS) float32: about 1 where there are points
    profile: np.ndarray  # (4 * LAYERS,) float32: by height, the slabs, tops, undersides and walls


def find_bases(patches: Patches) -> list[Base]:
    """For patches with z up, lowest first: where they end, and a few large level surfaces."""
    heights = np.sort(patches.points[:, 2])
    flat = np.sort(patches.points[np.abs(patches.normals[:, 2]) > ALONG, 2])
    areas = (np.searchsorted(flat, flat + BAND) - np.arange(len(flat))) * patches.size**2
    large = flat[areas >= min(max(0.15 * areas.max(initial=0), 0.4), 2.0)]
    levels: list[Base] = []
    while len(large):
        start, end = np.searchsorted(flat, (large[0], large[0] + 2 * BAND))
        levels.append(Base(flat[(start + end) // 2], (end - start) * patches.size**2))
        large = large[large >= large[0] + 2 * BAND]

    def furnished(base: Base) -> float:
        low, high = np.searchsorted(heights, (base.height + BAND, base.height + STANDING))
        return min(base.area, 10) * (high - low)

    levels = [level for level in levels if level.height < heights[-1] - 0.5]
    levels = sorted({*levels[:2], *sorted(levels, key=furnished)[-2:]})
    bottom = heights[min(len(heights) // 100, 30)]
    if levels and levels[0].height < bottom + BAND:
        return levels
    return [Base(bottom, 0.0), *levels]


def find_windows(patches: Patches, base: Base) -> Iterator[np.ndarray]:
    """The (3,) middles of the bottoms of views on a base, the best furnished first."""
    heights = patches.points[:, 2] - base.height
    near = (heights > -BAND) & (heights < STANDING)
    plan, heights = patches.points[near, :2].T, heights[near]
    low, high = plan.min(1), plan.max(1)
    if (high - low).max() < SIDE:
        yield np.append((low + high) / 2, base.height)
        return
    on_base = heights < BAND
    flat = on_base & (np.abs(patches.normals[near, 2]) > ALONG)
    cells = np.rint((plan - plan.mean(1, keepdims=True)) / (SIDE / 3)).clip(-100, 100).astype(int)
    cells -= cells.min(1, keepdims=True) - 1
    rows, columns = cells.max(1) + 2
    cell = cells[0] * columns + cells[1]

    def around(weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(cell, weights, rows * columns).reshape(rows, columns)
        sums = sums[:-2] + sums[1:-1] + sums[2:]
        return sums[:, :-2] + sums[:, 1:-1] + sums[:, 2:]

    support, unseen = np.minimum(around(flat if base.area else on_base), 100), 1 - 0.9 * on_base
    while (worth := support * around(unseen)).any():
        middle = np.array(divmod(worth.argmax(), columns - 2))[:, None] + 1
        inside = (np.abs(cells - middle) <= 1).all(0)
        unseen[inside] = 0
        own = heights[inside & flat]  # a wide floor is not at one height everywhere
        rise = own.mean() if base.area and len(own) >= 10 else 0.0
        yield np.append(plan[:, inside].mean(1), base.height + rise)


def draw_view(cloud: np.ndarray, matrix: np.ndarray, window: np.ndarray) -> View:
    """(N, 3) float32 points, which ``matrix`` takes to metres with z up, seen around ``window``."""
    cells = np.array([COLUMN, COLUMN, LAYER])
    corner = (window - (SIDE / 2, SIDE / 2, UNDER)) / cells
    to_cells = np.column_stack([matrix / cells[:, None], -corner]).astype(np.float32)
    sums = np.zeros((COLUMNS + 1, COLUMNS, LAYERS + 4, 2), np.float32)  # the last is for outside
    places, rises = np.empty(RUN, np.uint32), np.empty(RUN, np.float32)
    _sum_cells(cloud.reshape(-1), to_cells, places, rises, sums.reshape(-1, 2))
    grid, profile = np.zeros((COLUMNS, COLUMNS, LAYERS), np.float32), np.zeros((4, LAYERS))
    _draw(sums, grid, profile)
    return View(grid, np.log1p(profile.ravel() / 4, dtype=np.float32) / 2)


@kernel(fastmath=True)
def _sum_cells(
    coordinates: np.ndarray, m: np.ndarray, places: np.ndarray, rises: np.ndarray, sums: np.ndarray
) -> None:
    """Count each cell's points and sum their heights in it. Scans are shuffled, so no branch."""
    for start in range(0, len(coordinates), 3 * RUN):
        run = coordinates[start : start + 3 * RUN]
        for k in range(len(run) // 3):
            a, b, c = run[3 * k], run[3 * k + 1], run[3 * k + 2]
            x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]
            y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]
            z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3] + np.float32(2)
            inside = (x >= 0) & (x < COLUMNS) & (y >= 0) & (y < COLUMNS)
            inside &= (z >= 0) & (z < LAYERS + 4)
            cell = (np.int32(x) * COLUMNS + np.int32(y)) * (LAYERS + 4) + np.int32(z)
            places[k] = cell if inside else len(sums) - 1 - k
            rises[k] = z - np.floor(z)
        for k in range(len(run) // 3):
            sums[places[k], 0] += 1
            sums[places[k], 1] += rises[k]


@kernel(fastmath=True)
def _draw(sums: np.ndarray, grid: np.ndarray, profile: np.ndarray) -> None:
    """An occupied cell is shared between the two layers nearest to its mean height."""
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            for k in range(LAYERS):
                if sums[i, j, k + 2, 0]:
                    off = sums[i, j, k + 2, 1] / sums[i, j, k + 2, 0] - 0.5
                    other = min(k + 1, LAYERS - 1) if off > 0 else max(k - 1, 0)
                    kind = (sums[i, j, k, 0] > 0) + 2 * (sums[i, j, k + 4, 0] > 0)
                    grid[i, j, k] += 1 - abs(off)
                    grid[i, j, other] += abs(off)
                    profile[kind, k] += 1 - abs(off)
                    profile[kind, other] += abs(off)
