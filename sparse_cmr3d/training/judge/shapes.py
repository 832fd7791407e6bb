"""Made-up surfaces: the shells of buildings, what lies outside them, and what is no building.

Everything is in metres with z up, as (N, 3) points. A density is in points to a square metre.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

MOST_POINTS = 25_000  # on one surface
UP = np.array([0.0, 0.0, 1.0])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sheet(
    rng: Generator, corner: ArrayLike, u: ArrayLike, v: ArrayLike, density: float
) -> np.ndarray:
    sides = np.array([u, v], float)
    area = np.sqrt(max(np.linalg.det(sides @ sides.T), 0))
    return rng.random((min(int(area * density), MOST_POINTS), 2)) @ sides + corner


def walls(rng: Generator, low: np.ndarray, high: np.ndarray, density: float) -> np.ndarray:
    """The four sides of the box between two (3,) corners."""
    x, y, z = np.diag(high - low)
    sides = (low, x), (low + y, x), (low, y), (low + x, y)
    return np.vstack([sheet(rng, corner, along, z, density) for corner, along in sides])


def block(rng: Generator, low: np.ndarray, high: np.ndarray, density: float) -> np.ndarray:
    """A box with no bottom."""
    x, y, z = np.diag(high - low)
    return np.vstack([walls(rng, low, high, density), sheet(rng, low + z, x, y, density)])


def waves(rng: Generator, points: np.ndarray, length: float) -> np.ndarray:
    """(N,) a smooth random field, mostly within 1 of zero, that changes over ``length``."""
    phases = points @ rng.normal(0, 2 / length, (points.shape[1], 4)) + rng.uniform(0, 7, 4)
    return np.sin(phases.astype(np.float32)) @ np.full(4, 0.5, np.float32)


def with_holes(rng: Generator, points: np.ndarray) -> np.ndarray:
    keep = waves(rng, points, log_uniform(rng, 0.7, 4)) > rng.uniform(-1.3, 0.2)
    return points[keep] if keep.any() else points


def roof_heights(rng: Generator, plan: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """(N,) how far a random shed, gable, hip or vault rises above its eaves, over (N, 2) points."""
    size, axis = (high - low)[:2], rng.integers(2)
    shares = ((plan - low[:2]) / size).clip(0, 1)
    share, ridge = shares[:, axis], rng.uniform(0.3, 0.7)
    run = (
        share * size[axis] * 0.6,
        np.minimum(share / ridge, (1 - share) / (1 - ridge)) * size[axis] / 2,
        (np.minimum(shares, 1 - shares) * size).min(1),
        np.sqrt(share * (1 - share)) * size[axis],
    )[rng.choice(4, p=(0.25, 0.45, 0.15, 0.15))]
    return np.minimum(run * np.tan(np.radians(rng.uniform(8, 55))), log_uniform(rng, 1, 12))


def bare_building(rng: Generator, density: float) -> np.ndarray:
    """A room, corridor or hall with doors and windows, and perhaps columns, crates or racks."""
    high = np.array([log_uniform(rng, 2.5, 14), log_uniform(rng, 1.3, 10), rng.uniform(2.3, 3.3)])
    density = min(density, 12_000 / high[:2].prod())
    sides = walls(rng, np.zeros(3), high, density)
    for number in range(rng.integers(1, 6)):
        is_door = number == 0 or rng.random() < 0.3
        sill, head = (
            (-1, rng.normal(2.05, 0.05)) if is_door else rng.uniform((0.6, 1.9), (1.2, 2.4))
        )
        width = rng.uniform(0.75, 1.1) if is_door else rng.uniform(0.6, 2.2)
        near = np.abs(sides[:, :2] - sides[rng.integers(len(sides)), :2]).max(1) < width / 2
        sides = sides[~(near & (sides[:, 2] > sill) & (sides[:, 2] < head))]
    parts = [sides, sheet(rng, (0, 0, 0), (high[0], 0, 0), (0, high[1], 0), density)]
    size = np.array([*rng.uniform(0.3, 1.3, 2), rng.choice([high[2], rng.uniform(0.3, 2.3)])])
    for _ in range(rng.choice([0, 1]) * rng.poisson(high[:2].prod() / 8)):
        corner = rng.random(3) * (high - size) * (1, 1, 0)
        parts.append(block(rng, corner, corner + size * rng.uniform(0.8, 1, 3), density))
    return np.vstack(parts)


def blob(rng: Generator, radii: ArrayLike, count: int, rough: float, hollow: bool) -> np.ndarray:
    points = rng.normal(size=(count, 3))
    if hollow:
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    else:
        points /= 2
    return points * (1 + rough * waves(rng, points, 0.7))[:, None] * radii


def landscape(rng: Generator, side: float, density: float) -> np.ndarray:
    """Ground about z = 0, around the origin, with trees, poles, cars and the fronts of houses."""
    density = min(density, 20_000 / side**2)
    parts = [sheet(rng, (-side / 2, -side / 2, 0), (side, 0, 0), (0, side, 0), density)]
    for kind in rng.choice(4, rng.integers(0, 9), p=(0.5, 0.15, 0.15, 0.2)):
        foot = np.append(rng.uniform(-side / 2, side / 2, 2), 0)
        if kind <= 1:
            height, radius = rng.uniform(0.3, 7), log_uniform(rng, 0.4, 3)
            parts.append(walls(rng, foot, foot + np.array([0.2, 0.2, height]), density))
        if kind == 0:
            count = min(int(15 * density * radius**2), 5000)
            parts.append(blob(rng, radius, count, 0.3, rng.random() < 0.3) + foot + height * UP)
        if kind == 2:
            car = blob(rng, (2.3, 1, 0.8), int(15 * density), 0.1, True).clip(-2, (2, 0.85, 1))
            parts.append(car + foot + 0.7 * UP)
        if kind == 3:
            along = np.eye(3)[rng.integers(2)] * rng.uniform(4, 14)
            parts.append(sheet(rng, foot, along, (0, 0, rng.uniform(4, 12)), density / 2))
    points = np.vstack(parts)
    points[:, 2] += waves(rng, points[:, :2], log_uniform(rng, 3, 30)) * log_uniform(rng, 0.01, 2)
    return points + rng.normal(0, log_uniform(rng, 0.003, 0.05), points.shape)


def no_building(rng: Generator) -> np.ndarray:
    """Land, lumps, noise, a tube or a sheet, of about a room's size."""
    count, radii = int(log_uniform(rng, 500, 30_000)), rng.uniform(0.5, 3, 3)
    if rng.random() < 0.4:
        radii[:] = radii[0]
    kind = rng.choice(6, p=(0.45, 0.2, 0.15, 0.08, 0.06, 0.06))
    if kind == 0:
        return landscape(rng, log_uniform(rng, 5, 30), log_uniform(rng, 5, 400))
    if kind == 1:
        return blob(rng, radii, count, rng.choice([0, rng.uniform(0, 0.5)]), rng.random() < 0.8)
    if kind == 2:
        return rng.uniform(-radii, radii, (count, 3)) * (1, 1, rng.choice([1, rng.random()]))
    if kind == 3:
        lumps = (blob(rng, radii * rng.uniform(0.1, 1, 3), count // 4, 0.2, True) for _ in range(4))
        return np.vstack([lump + rng.normal(0, 0.7, 3) for lump in lumps])
    if kind == 4:
        angles = rng.uniform(0, 2 * np.pi, count)
        return np.c_[
            rng.uniform(-4, 4, count), np.cos(angles) * radii[1], np.sin(angles) * radii[1]
        ]
    return rng.uniform(-1, 1, (count, 3)) * (*2 * radii[:2], log_uniform(rng, 0.001, 0.1))
