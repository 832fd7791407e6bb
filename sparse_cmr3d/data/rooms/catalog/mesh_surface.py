"""Reducing a CAD model to even samples of the surface that can be seen from outside."""

from itertools import product

import numpy as np

from sparse_cmr3d.errors import InputError

DRAWN = 60_000
KEPT = 4_000  # about; a small model gets fewer
FINEST = 0.018  # metres between samples
SIZES = (0.02, 8.0)  # metres: the least and the most that a model's longest side may be
DIRECTIONS = [np.array(d) for d in product((-1, 0, 1), repeat=3) if any(d)]


def sample_surface(vertices: np.ndarray, faces: np.ndarray) -> dict[str, np.ndarray]:
    """From (V, 3) vertices in metres, with y up and the front towards +z, and (F, 3) faces.

    The result is what a library's .npz file holds, with z up and the front towards -y: ``size``
    (3,), ``area``, ``points`` (N, 3) int16 that span the size, and ``normals`` (N, 3) int8.
    """
    corners = (vertices[:, [0, 2, 1]] * (1, -1, 1))[faces]
    low, high = corners.min((0, 1)), corners.max((0, 1))
    size = (high - low).clip(min=0.005)
    if not SIZES[0] <= size.max() <= SIZES[1]:
        raise InputError(f"is {size.max():g} units long: furniture must be in metres")
    points, normals, area = _draw(corners - (low + high) / 2)
    points, normals = _outside(points, normals, pixel=max(2.5 * (area / DRAWN) ** 0.5, 0.004))

    spacing = max((area * min(len(points) / DRAWN, 1) / KEPT) ** 0.5, min(FINEST, size.max() / 8))
    cells = ((points + size / 2) / spacing).astype(np.int64)
    axis = np.abs(normals).argmax(1)
    lean = normals[np.arange(len(axis)), axis]
    # One sample a cell and a side. In Z-order, every k-th of them is an even sample too.
    order = sum((cells[:, a] >> bit & 1) << 3 * bit + a for bit in range(12) for a in range(3))
    _, kept = np.unique((order * 3 + axis) * 2 + (lean > 0), return_index=True)
    return {
        "size": size.astype(np.float32),
        "area": np.array(min(len(kept) * spacing**2, area * len(points) / DRAWN), np.float32),
        "points": (points[kept] / size * 2 * 32767).round().astype(np.int16),
        "normals": (normals[kept] * 127).round().astype(np.int8),
    }


def _draw(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Points and unit normals spread over (F, 3, 3) triangles, and their area."""
    cross = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    doubled = np.linalg.norm(cross, axis=1)
    if not doubled.any():
        raise InputError("has no face with an area")
    rng = np.random.default_rng(0)
    face = rng.choice(len(corners), DRAWN, p=doubled / doubled.sum())
    points = np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), DRAWN), corners[face])
    return points, cross[face] / doubled[face, None], doubled.sum() / 2


def _outside(points: np.ndarray, normals: np.ndarray, pixel: float) -> tuple[np.ndarray, ...]:
    """Keep each side of a point that shows from afar: models have insides, and any winding."""
    fronts, backs = np.zeros((2, len(points)), np.int64)
    for direction in DIRECTIONS:
        axes = np.linalg.qr(np.column_stack([direction, np.eye(3)]))[0].T
        axes[0] = direction / np.linalg.norm(direction)
        height, u, v = axes @ points.T / pixel
        u, v = (u - u.min()).astype(np.int64), (v - v.min()).astype(np.int64)
        cell = u * (v.max() + 1) + v
        nearest = np.full(cell.max() + 1, -np.inf)
        np.maximum.at(nearest, cell, height)
        shows, facing = height > nearest[cell] - 1, normals @ axes[0]
        fronts += shows & (facing > 0.5)
        backs += shows & (facing < -0.5)
    # Near an edge, the inner side of a wall shows from a direction or two as well.
    front, back = 2 * fronts > backs, 2 * backs > fronts
    return np.vstack([points[front], points[back]]), np.vstack([normals[front], -normals[back]])
