"""Covering a room's parts with small patches of surface."""

import math
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.rooms.catalog.parts import BOTTOM, CUT, HOLLOW, MESH, Part
from sparse_cmr3d.ops.cpu.jit import kernel

PART = np.dtype([(name, np.float64) for name in Part._fields])
# Broad parts do with larger patches. How much larger is left to chance, not to what the part is,
# or a detector would learn to tell a door from its wall by the pattern of their points.
BROAD, COARSENESS = 0.5, (1.2, 1.7)
LOWEST_CAMERA = 1.1


class Patches(NamedTuple):
    geometry: np.ndarray  # (N, 7) float32: position, unit normal, side of a square of equal area
    part: np.ndarray  # (N,) int32

    def areas(self, parts: int) -> np.ndarray:
        """(parts,) the square metres that each has."""
        return np.bincount(self.part, self.geometry[:, 6] ** 2, parts)


def girth(parts: np.ndarray) -> np.ndarray:
    """(P,) the middle one of each part's three sizes."""
    a, b, c = parts["width"], parts["depth"], parts["height"]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def cover(parts: np.ndarray, library: np.ndarray, count: int, noise: np.ndarray) -> Patches:
    """About ``count`` patches on (P,) `PART` records. ``library`` holds the meshes' samples."""
    size = np.stack([parts["width"], parts["depth"], parts["height"]], 1)
    across, along = size[:, [1, 1, 2, 2, 0, 0]], size[:, [2, 2, 0, 0, 1, 1]]
    faces = parts["faces"].astype(np.int64)
    faces[
        (parts["z"] < LOWEST_CAMERA) & (parts["lean"] == 0) & (parts["kind"] != HOLLOW)
    ] &= ~BOTTOM
    faces[(parts["kind"] == CUT) | (parts["kind"] == MESH)] = 0
    shown = faces[:, None] >> np.arange(6) & 1
    broad = (girth(parts) > BROAD) & (parts["folds"] == 0) & (parts["kind"] != MESH)
    coarseness = np.where(broad, np.interp(np.resize(noise, len(parts)), (0, 1), COARSENESS), 1)[
        :, None
    ]
    area = (across * along * shown / coarseness**2).sum() + parts["area"].sum()
    spacing = math.sqrt(area / count) * coarseness
    grid = (np.stack([across, along], 2) / spacing[..., None]).round().clip(min=1).astype(np.int64)
    grid *= shown[..., None]
    rows = np.minimum(parts["rows"], np.ceil(parts["area"] / spacing[:, 0] ** 2)).astype(np.int64)
    counts = grid.prod(2).sum(1) + rows
    starts = np.concatenate([[0], counts.cumsum()])

    geometry = np.empty((starts[-1], 7), np.float32)
    _sample(parts, grid, starts, library, noise, geometry)
    _cut(parts, starts, geometry)
    return Patches(geometry, np.repeat(np.arange(len(parts), dtype=np.int32), counts))


@kernel(fastmath=True)
def _sample(
    parts: np.ndarray,
    grid: np.ndarray,
    starts: np.ndarray,
    library: np.ndarray,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    for index in range(len(parts)):
        part, row = parts[index], starts[index]
        if part.kind == MESH:
            count = starts[index + 1] - row
            for i in range(count):
                sample = int(part.first + (i + noise[row + i & len(noise) - 1]) * part.rows / count)
                for axis in range(6):
                    out[row + i, axis] = library[sample, axis]
                out[row + i, 6] = math.sqrt(part.area / count)
        else:
            for face in range(6):
                row = _cover_face(part, face, grid[index, face], noise, out, row)
            if part.oval or part.puff or part.hole:
                _round(part, out, starts[index], row)
        _place(part, out, starts[index], starts[index + 1])


@kernel(fastmath=True)
def _cover_face(
    part: Part, face: int, cells: np.ndarray, noise: np.ndarray, out: np.ndarray, row: int
) -> int:
    """One patch near the middle of each cell of a face of the cube. Returns the next row."""
    axis, sign = face // 2, face % 2 * 2 - 1
    a, b = (axis + 1) % 3, (axis + 2) % 3
    size = (part.width, part.depth, part.height)
    step_a, step_b = 2 / max(cells[0], 1), 2 / max(cells[1], 1)
    shrink = 1 - 0.21 * part.oval - 0.45 * part.puff + min(3 * part.folds, 0.3)
    side = math.sqrt(size[a] * size[b] * step_a * step_b / 4 * shrink)
    # Tile by tile, so that neighbouring rows are neighbours in space too: the scanner culls runs.
    # More jitter than this would leave gaps for the scanner to see through.
    for tile in range(0, cells[1], 8):
        for i in range(cells[0]):
            for j in range(tile, min(tile + 8, cells[1])):
                out[row, axis], out[row, 3 + axis] = sign, sign
                out[row, a] = (i + 0.2 + 0.6 * noise[2 * row & len(noise) - 1]) * step_a - 1
                out[row, b] = (j + 0.2 + 0.6 * noise[2 * row + 1 & len(noise) - 1]) * step_b - 1
                out[row, 3 + a], out[row, 3 + b], out[row, 6] = 0, 0, side
                row += 1
    return row


@kernel(fastmath=True)
def _round(part: Part, out: np.ndarray, start: int, stop: int) -> None:
    """Pull the cube towards a cylinder or a sphere, and open its top."""
    plan, puff = max(part.oval, part.puff), part.puff
    for row in range(start, stop):
        x, y, z = out[row, 0], out[row, 1], out[row, 2]
        if out[row, 5] > 0 and max(abs(x), abs(y)) < part.hole:
            out[row, 6] = 0
        xx, yy, zz = x * x, y * y, z * z
        out[row, 0] = x * math.sqrt(1 - plan * yy / 2 - puff * zz * (0.5 - yy / 3))
        out[row, 1] = y * math.sqrt(1 - plan * xx / 2 - puff * zz * (0.5 - xx / 3))
        out[row, 2] = z * math.sqrt(1 - puff * (xx / 2 + yy / 2 - xx * yy / 3))
        blend = puff if out[row, 5] else plan
        out[row, 3] += blend * (out[row, 0] - out[row, 3])
        out[row, 4] += blend * (out[row, 1] - out[row, 4])
        out[row, 5] += puff * (out[row, 2] - out[row, 5])


@kernel(fastmath=True)
def _place(part: Part, out: np.ndarray, start: int, stop: int) -> None:
    """From the cube to the room: stretch, taper, bend, fold, lean, turn and move."""
    cos, sin = math.cos(part.yaw), math.sin(part.yaw)
    upright, leaning = math.cos(part.lean), math.sin(part.lean)
    facing = -1.0 if part.kind == HOLLOW else 1.0
    per_x, per_y, per_z = 1 / part.width, 1 / part.depth, 1 / part.height
    pleat = 18 + 10_000 * part.folds % 26  # any spread of wavelengths will do
    for row in range(start, stop):
        u, v, level = out[row, 0], out[row, 1], (out[row, 2] + 1) / 2
        scale = (part.taper + (1 - part.taper) * level) / 2
        x, z = u * scale * part.width, level * part.height
        y = v * scale * part.depth - part.bend * u * u
        nx, ny, nz = out[row, 3] * per_x, out[row, 4] * per_y, out[row, 5] * per_z
        nz -= (1 - part.taper) * (out[row, 3] * u + out[row, 4] * v) * per_z / 2
        nx += 4 * part.bend * u * per_x * ny
        if part.folds:
            phase = pleat * x + 1.5 * math.sin(7 * x + 0.6 * z + part.x)
            y += part.folds * math.sin(phase) * (1.1 - 0.4 * level)
            y += 0.7 * part.soft * math.sin(2.6 * x + 9 * part.y) * (1.2 - level)
            nx -= 0.5 * part.folds * pleat * math.cos(phase) * ny
        y, z = y * upright + z * leaning, z * upright - y * leaning
        ny, nz = ny * upright + nz * leaning, nz * upright - ny * leaning
        unit = facing / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-12)
        out[row, 0] = part.x + x * cos - y * sin
        out[row, 1] = part.y + x * sin + y * cos
        out[row, 2] = part.z + z
        out[row, 3] = (nx * cos - ny * sin) * unit
        out[row, 4] = (nx * sin + ny * cos) * unit
        out[row, 5] = nz * unit


@kernel(fastmath=True)
def _cut(parts: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Take the area from every patch inside a later CUT."""
    for index in range(len(parts)):
        cut = parts[index]
        if cut.kind != CUT:
            continue
        cos, sin = math.cos(cut.yaw), math.sin(cut.yaw)
        for earlier in range(index):
            part = parts[earlier]
            reach = (cut.width + cut.depth + part.width + part.depth) / 2
            reach += abs(part.lean) * part.height
            if abs(part.x - cut.x) > reach or abs(part.y - cut.y) > reach:
                continue
            for row in range(starts[earlier], starts[earlier + 1]):
                x, y, z = out[row, 0] - cut.x, out[row, 1] - cut.y, out[row, 2] - cut.z
                inside = abs(y * cos - x * sin) < cut.depth / 2 and 0 < z < cut.height
                if inside and abs(x * cos + y * sin) < cut.width / 2:
                    out[row, 6] = 0
