"""What fusing depth frames into a mesh does to the surfaces that were seen."""

import math
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.rooms.catalog.parts import Material, Rng
from sparse_cmr3d.data.rooms.layout.room import Room
from sparse_cmr3d.data.rooms.sensor.noise import NOISE, smooth_noise
from sparse_cmr3d.data.rooms.sensor.sensors import Camera
from sparse_cmr3d.data.rooms.sensor.surfaces import Patches, girth
from sparse_cmr3d.ops.cpu.jit import kernel

THIN = 0.05
HANGING = 1.2  # metres: a lamp that starts higher has its shade at the bottom
DENSEST = 1900  # points to the square metre: they leave hardly a 4 cm voxel empty


class Cloud(NamedTuple):
    points: np.ndarray  # (N, 3) float32
    normals: np.ndarray  # (N, 3) float32
    part: np.ndarray  # (N,) int32


def lost_legs(room: Room, damage: float) -> np.ndarray:
    """(items,) the height below which each leaves no trace: chrome and black legs often do not."""
    rng, heights = room.rng, np.full(len(room.items), -1.0)
    chance = rng.skewed(0.05, 1) * damage
    for index, (label, pose, shape, _) in enumerate(room.items):
        if label == "chair" and shape.width < 0.7 and rng.chance(chance):
            heights[index] = rng(0.05, 0.5)
        elif label in ("table", "desk") and rng.chance(chance / 2):
            heights[index] = rng(0.05, (shape.top or 0.4) - 0.12)
        elif label == "lamp" and shape.height > 0.5 and pose.z < HANGING and rng.chance(0.45):
            heights[index] = pose.z + shape.height - rng(0.3, 0.45)
    return heights


def reconstruct(
    patches: Patches,
    parts: np.ndarray,
    bare: np.ndarray,
    count: int,
    damage: float,
    camera: Camera,
    rng: Rng,
    noise: np.ndarray,
) -> Cloud:
    """``count`` points. The patches are changed in place.

    ``bare`` is (P,): the height below which each part is lost.
    """
    geometry, part = patches
    thinness = (1.3 - girth(parts) / THIN).clip(0, 1) * (girth(parts) < THIN)
    lost = (thinness * rng(0.1, 1.1) + rng(0, 0.2)) * damage
    # Where the camera's track was partly lost, surfaces are rough and some appear twice.
    mistracked = rng.chance(camera.mistracked) * rng(0.3, 1) * damage
    lumps = parts["soft"] + rng.skewed(*camera.lumps) * damage + 0.05 * mistracked
    swell = (rng(0, 0.009) + thinness * rng(0, 0.012)) * damage
    frail = np.maximum(parts["frail"] * camera.holes, lost)
    _weather(geometry, part, frail, bare, lumps, swell, noise)

    detail = np.zeros(len(geometry), np.float32)
    cell, strength = rng(*camera.cell), min(rng(0.4, 1.0) * damage, 1.0)
    for _ in range(2):
        keys = np.zeros(1 << len(geometry).bit_length(), np.int64)
        cells = np.zeros((len(keys), 7), np.float32)
        slots = np.empty(len(geometry), np.int32)
        _smooth(geometry, cell, rng(1000, 1001), strength, keys, cells, slots, detail)

    weights = geometry[:, 6] ** 2
    # Simplifying a mesh leaves more vertices on edges than on planes; evened-out scans do not.
    if count < 0.8 * DENSEST * weights.sum() and not rng.chance(camera.even):
        weights *= 1 + np.float32(rng(0.5, 3.5)) * detail
        floors = parts["material"] == Material.FLOOR
        weights *= np.where(floors, rng(0.55, 1), 1).astype(np.float32)[part]
    cloud = scatter(patches, weights, count, rng.pick(0.0, rng(0, 8)) * damage, noise)
    warp, grain = rng.skewed(*camera.warp) * damage, rng.skewed(0.0005, 0.008) * damage
    ghost = np.array([rng.around(reach) for reach in (0.12, 0.12, 0.05)]) * mistracked
    _warp(cloud.points, warp + 0.35 * mistracked**2, grain + 0.012 * mistracked, ghost, noise)
    return cloud


def weather(patches: Patches, frail: np.ndarray, lumps: np.ndarray, noise: np.ndarray) -> None:
    """Eat holes into frail parts and make soft ones lumpy, in place."""
    nothing = np.zeros(len(frail))
    _weather(*patches, frail.copy(), nothing - 1, lumps.copy(), nothing, noise)


def scatter(
    patches: Patches, weights: np.ndarray, count: int, clumping: float, noise: np.ndarray
) -> Cloud:
    """Points in proportion to the patches' weights: evenly, or with gaps as in a random subset."""
    rows = np.flatnonzero(weights).astype(np.int32)
    count = count if len(rows) else 0
    points, source = np.empty((count, 3), np.float32), np.empty(count, np.int32)
    normals = np.empty_like(points)
    if count:
        cumulative = weights[rows].cumsum(dtype=np.float64)
        _scatter(patches.geometry, rows, cumulative, clumping, noise, points, normals, source)
    return Cloud(points, normals, patches.part[source])


@kernel(fastmath=True)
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
        fine = smooth_noise(noise, 9.0 * x, 9.0 * y, 9.0 * z) - 0.5
        broad = smooth_noise(noise, 3.0 * y, 3.0 * z, 3.0 * x)
        if broad + 0.25 * fine < frail[part[row]] or z + 0.2 * (broad - 0.5) < bare[part[row]]:
            geometry[row, 6] = 0
        rough = (
            0.5 + 5 * smooth_noise(noise, 0.7 * z, 0.7 * x, 0.7 * y) ** 4
        )  # some areas are worse
        shift = swell[part[row]] + lumps[part[row]] * (fine + broad - 0.5) * min(rough, 2.0)
        for axis in range(3):
            geometry[row, axis] += shift * geometry[row, 3 + axis]


@kernel(fastmath=True)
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


@kernel(fastmath=True)
def _scatter(
    geometry: np.ndarray,
    rows: np.ndarray,
    cumulative: np.ndarray,
    clumping: float,
    noise: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    source: np.ndarray,
) -> None:
    place, step = 0, cumulative[-1] / len(points)
    for index in range(len(points)):
        at = (index + 0.5 + (1 + clumping) * (noise[5 * index + 3 & NOISE - 1] - 0.5)) * step
        while cumulative[place] <= at and place < len(rows) - 1:
            place += 1
        while place and cumulative[place - 1] > at:
            place -= 1
        source[index] = row = rows[place]
        nx, ny, nz = geometry[row, 3], geometry[row, 4], geometry[row, 5]
        tx, ty, tz = (-ny, nx, np.float32(0)) if abs(nz) < 0.8 else (nz, np.float32(0), -nx)
        # A patch's only point lies near its centre. Several spread over it, by the R2 sequence.
        share = (cumulative[place] - (cumulative[place - 1] if place else 0.0)) / step
        reach = geometry[row, 6] * min(0.3 + 0.3 * share + 0.1 * clumping, 1.1)
        reach /= math.sqrt(tx * tx + ty * ty + tz * tz)
        a, b = 0.7548776662 * index, 0.5698402910 * index
        a, b = (a - int(a) - 0.5) * reach, (b - int(b) - 0.5) * reach
        points[index, 0] = geometry[row, 0] + a * tx + b * (ny * tz - nz * ty)
        points[index, 1] = geometry[row, 1] + a * ty + b * (nz * tx - nx * tz)
        points[index, 2] = geometry[row, 2] + a * tz + b * (nx * ty - ny * tx)
        normals[index, 0], normals[index, 1], normals[index, 2] = nx, ny, nz


@kernel(fastmath=True)
def _warp(
    points: np.ndarray, warp: float, grain: float, ghost: np.ndarray, noise: np.ndarray
) -> None:
    """The drift of the camera's track, which bows walls and floors, and the sensor's noise."""
    for index in range(len(points)):
        x, y, z = 0.6 * points[index, 0], 0.6 * points[index, 1], 0.6 * points[index, 2]
        doubled = 4 * smooth_noise(noise, 1.7 * z, 1.7 * x, 1.7 * y) - 1.8
        shifted = noise[7 * index & NOISE - 1] < doubled
        for axis in range(3):
            points[index, axis] += ghost[axis] * shifted
            drift = smooth_noise(noise, x + 9.3 * axis, y + 5.6 * axis, z + 0.4) - 0.5
            points[index, axis] += warp * drift + grain * (
                noise[3 * index + axis & NOISE - 1] - 0.5
            )
