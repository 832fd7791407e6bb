"""What fusing depth frames into a mesh does to the surfaces that were seen."""

import math

import numpy as np
from numba import njit

from sparse_cmr3d.data.rooms.catalog.parts import SHELL, TOP, Rng
from sparse_cmr3d.data.rooms.layout.room import Room
from sparse_cmr3d.data.rooms.sensor.surfaces import Patches

LATTICE = 32  # smooth noise interpolates a lattice of this many random numbers a side
NOISE = LATTICE**3
THIN = 0.05


def lost_legs(room: Room, damage: float) -> np.ndarray:
    """(items,) the height below which each leaves no trace: chrome and black legs often do not."""
    rng, heights = room.rng, np.full(len(room.items), -1.0)
    chance = rng.skewed(0.05, 1) * damage
    for index, (label, _, shape, _) in enumerate(room.items):
        if label == "chair" and shape.width < 0.7 and rng.chance(chance):
            heights[index] = rng(0.05, 0.5)
        elif label in ("table", "desk") and rng.chance(chance / 2):
            heights[index] = rng(0.05, (shape.top or 0.4) - 0.12)
    return heights


def reconstruct(
    patches: Patches,
    parts: np.ndarray,
    bare: np.ndarray,
    count: int,
    damage: float,
    rng: Rng,
    noise: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """(count, 3) points and the part that each lies on. The patches are changed in place.

    ``bare`` is (P,): the height below which each part is lost.
    """
    geometry, part = patches
    girth = np.median(np.stack([parts["width"], parts["depth"], parts["height"]]), 0)
    thinness = (1.3 - girth / THIN).clip(0, 1) * (girth < THIN)
    lost = (thinness * rng(0.1, 1.1) + rng(0, 0.2)) * damage
    # Where the camera's track was partly lost, surfaces are rough and some appear twice.
    mistracked = rng.chance(0.2) * rng(0.3, 1) * damage
    lumps = parts["soft"] + rng.skewed(0.006, 0.04) * damage + 0.05 * mistracked
    swell = (rng(0, 0.009) + thinness * rng(0, 0.012)) * damage
    _weather(geometry, part, np.maximum(parts["frail"], lost), bare, lumps, swell, noise)

    detail = np.zeros(len(geometry), np.float32)
    cell, strength = rng(0.045, 0.085), min(rng(0.4, 1.0) * damage, 1.0)
    for _ in range(2):
        keys = np.zeros(1 << len(geometry).bit_length(), np.int64)
        cells = np.zeros((len(keys), 7), np.float32)
        slots = np.empty(len(geometry), np.int32)
        _smooth(geometry, cell, rng(1000, 1001), strength, keys, cells, slots, detail)

    # Simplifying a mesh leaves more vertices on edges than on planes; evened-out scans do not.
    weights = geometry[:, 6] ** 2 * (1 + np.float32(rng.pick(0, 1, 1, 1) * rng(0.5, 3.5)) * detail)
    floors = (parts["kind"] == SHELL) & (parts["faces"] == TOP)
    weights *= np.where(floors, rng(0.55, 1), 1).astype(np.float32)[part]
    points, source = np.empty((count, 3), np.float32), np.empty(count, np.int32)
    _scatter(geometry, weights.cumsum(dtype=np.float64), noise, points, source)
    warp, grain = rng.skewed(0.015, 0.14) * damage, rng.skewed(0.0005, 0.008) * damage
    ghost = np.array([rng.around(reach) for reach in (0.12, 0.12, 0.05)]) * mistracked
    _warp(points, warp, grain + 0.012 * mistracked, ghost, noise)
    return points, part[source]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _smooth_noise(noise: np.ndarray, x: float, y: float, z: float) -> float:
    """From 0 to 1, mostly near 0.5, changing over a distance of about 1."""
    x, y, z = x + 4096, y + 4096, z + 4096
    i, j, k = int(x), int(y), int(z)
    x, y, z = x - i, y - j, z - k
    at, total = (i * LATTICE + j) * LATTICE + k, 0.0
    for a in range(2):
        for b in range(2):
            corner = at + (a * LATTICE + b) * LATTICE
            low, high = noise[corner & NOISE - 1], noise[corner + 1 & NOISE - 1]
            total += (x if a else 1 - x) * (y if b else 1 - y) * (low + z * (high - low))
    return total


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _weather(
    geometry: np.ndarray,
    part: np.ndarray,
    frail: np.ndarray,
    bare: np.ndarray,
    lumps: np.ndarray,
    swell: np.ndarray,
    noise: np.ndarray,
) -> None:
    """Eat holes into frail parts, and make every surface a little fat and lumpy."""
    for row in range(len(geometry)):
        x, y, z = geometry[row, 0], geometry[row, 1], geometry[row, 2]
        fine = _smooth_noise(noise, 9.0 * x, 9.0 * y, 9.0 * z) - 0.5
        broad = _smooth_noise(noise, 3.0 * y, 3.0 * z, 3.0 * x)
        if broad + 0.25 * fine < frail[part[row]] or z + 0.2 * (broad - 0.5) < bare[part[row]]:
            geometry[row, 6] = 0
        shift = swell[part[row]] + lumps[part[row]] * (fine + broad - 0.5)
        for axis in range(3):
            geometry[row, axis] += shift * geometry[row, 3 + axis]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _smooth(
    geometry: np.ndarray,
    cell: float,
    origin: float,
    strength: float,
    keys: np.ndarray,
    cells: np.ndarray,
    slots: np.ndarray,
    detail: np.ndarray,
) -> None:
    """Fuse the patches of each grid cell, and add how far the cell is from flat to their detail.

    They move towards their mean plane, and layers that lie close together share one layer's area.
    """
    for row in range(len(geometry)):
        key = 0
        for axis in range(3):
            key = key * 2731 + int(geometry[row, axis] / cell + origin)
        slot = key * 648_055_693 >> 30 & len(keys) - 1  # a hash table of the cells in use
        while keys[slot] != 0 and keys[slot] != key:
            slot = slot + 1 & len(keys) - 1
        slots[row], keys[slot] = slot, key
        area = geometry[row, 6] * geometry[row, 6] + np.float32(1e-9)
        for axis in range(6):
            cells[slot, axis] += geometry[row, axis] * area
        cells[slot, 6] += area
    for row in range(len(geometry)):
        mean, share = cells[slots[row]], 1 / cells[slots[row], 6]
        flatness = offset = 0.0
        for axis in range(3):
            flatness += mean[3 + axis] * mean[3 + axis] * share * share
            offset += (mean[axis] * share - geometry[row, axis]) * mean[3 + axis] * share
        detail[row] += min(1 - flatness, 0.5)
        layers = (mean[6] - geometry[row, 6] * geometry[row, 6]) / (cell * cell)
        geometry[row, 6] /= math.sqrt(max(layers, 1.0))
        for axis in range(3):
            geometry[row, axis] += strength * offset * mean[3 + axis] * share / max(flatness, 0.4)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _scatter(
    geometry: np.ndarray,
    cumulative: np.ndarray,
    noise: np.ndarray,
    points: np.ndarray,
    source: np.ndarray,
) -> None:
    """Draw patches by weight. A patch's first point is near its centre, the rest anywhere on it."""
    row, previous, step = 0, -1, cumulative[-1] / len(points)
    for index in range(len(points)):
        at = (index + noise[5 * index + 3 & NOISE - 1]) * step
        while cumulative[row] <= at and row < len(geometry) - 1:
            row += 1
        reach = geometry[row, 6] * (1.2 if row == previous else 0.4)
        off_plane = 0.0
        for axis in range(3):
            points[index, axis] = (noise[5 * index + axis & NOISE - 1] - 0.5) * reach
            off_plane += points[index, axis] * geometry[row, 3 + axis]
        for axis in range(3):
            points[index, axis] += geometry[row, axis] - off_plane * geometry[row, 3 + axis]
        source[index] = previous = row


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _warp(
    points: np.ndarray, warp: float, grain: float, ghost: np.ndarray, noise: np.ndarray
) -> None:
    """The drift of the camera's track, which bows walls and floors, and the sensor's noise."""
    for index in range(len(points)):
        x, y, z = 0.6 * points[index, 0], 0.6 * points[index, 1], 0.6 * points[index, 2]
        doubled = 4 * _smooth_noise(noise, 1.7 * z, 1.7 * x, 1.7 * y) - 1.8
        shifted = noise[7 * index & NOISE - 1] < doubled
        for axis in range(3):
            points[index, axis] += ghost[axis] * shifted
            drift = _smooth_noise(noise, x + 9.3 * axis, y + 5.6 * axis, z + 0.4) - 0.5
            points[index, axis] += warp * drift + grain * (
                noise[3 * index + axis & NOISE - 1] - 0.5
            )


def fit_boxes(points: np.ndarray, owner: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """(K, 7): the extent of each of K owners' points, along its own yaw. Owner -1 is nobody."""
    cos, sin = np.cos(yaws), np.sin(yaws)
    low, high = np.full((len(yaws), 3), math.inf), np.full((len(yaws), 3), -math.inf)
    _extents(points, owner, cos, sin, low, high)
    x, y, z = ((low + high) / 2).T
    # The margin keeps the outermost points inside after rounding to float32.
    boxes = np.column_stack([x * cos - y * sin, x * sin + y * cos, z, high - low + 1e-4, yaws])
    return boxes.astype(np.float32)


@njit(cache=True, nogil=True)
def _extents(
    points: np.ndarray,
    owner: np.ndarray,
    cos: np.ndarray,
    sin: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    for index in range(len(points)):
        box, x, y = owner[index], points[index, 0], points[index, 1]
        if box >= 0:
            own = (x * cos[box] + y * sin[box], y * cos[box] - x * sin[box], 1.0 * points[index, 2])
            for axis in range(3):
                low[box, axis] = min(low[box, axis], own[axis])
                high[box, axis] = max(high[box, axis], own[axis])
