"""Simulated rooms, made as awkward as buildings and scanners make them. The floor is z = 0."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparse_cmr3d.scans.directions import about_z
from sparse_cmr3d.training.judge import shapes
from sparse_cmr3d.training.judge.shapes import UP, log_uniform, sheet, waves, with_holes

DENSITY = 320  # of added surfaces, in points to a square metre: about that of the rooms
FEWEST_POINTS, MOST_POINTS = 700, 120_000


class Building(NamedTuple):
    points: np.ndarray  # (N, 3)
    floors: list[float]  # the height of each
    plan: np.ndarray  # (2, 2): the lowest and highest x and y of what is indoors


def awkward_building(rng: Generator, rooms: Sequence[np.ndarray]) -> Building:
    """Put together from some of the (N, 3) rooms."""
    points, floors = _storey(rng, rooms), [0.0]
    if rng.random() < 0.12:
        for _ in range(rng.integers(1, 4)):
            floors.append(max(points[:, 2].max(), floors[-1] + 2.4) + rng.uniform(0.1, 0.6))
            points = np.vstack([points, _storey(rng, rooms) + floors[-1] * UP])
    points = _partly_scanned(rng, points)
    plan = _bounds(points)[:, :2]
    if rng.random() < 0.1:
        points = np.vstack([points, _reflection(rng, points)])
    if rng.random() < 0.1:
        points = np.vstack([points, _outdoors(rng, plan)])
    return Building(_measured(rng, points), floors, plan)


def _bounds(points: np.ndarray) -> np.ndarray:
    """(2, 3), without the outermost points."""
    some = np.sort(points[:: 1 + len(points) // 500], 0)
    return some[[len(some) // 100, -1 - len(some) // 100]] + [[0], [0.01]]


def _room(rng: Generator, rooms: Sequence[np.ndarray]) -> np.ndarray:
    if rng.random() < 0.07:
        points = shapes.bare_building(rng, DENSITY)
    else:
        points = rooms[int(rng.integers(len(rooms)))]
    stretch = np.exp(rng.normal(0, (0.07, 0.07, 0.025))) * (*rng.choice((-1, 1), 2), 1)
    points = points @ (about_z(rng.integers(2) * np.pi / 2) * stretch)
    points -= _bounds(points).mean(0) * (1, 1, 0)
    return _narrowed(rng, points) if rng.random() < 0.14 else points


def _narrowed(rng: Generator, points: np.ndarray) -> np.ndarray:
    """A corridor, a galley or a closet: the room without a strip down its middle."""
    low, high = _bounds(points)[:, 0]
    left, right = rng.permutation([rng.uniform(0.15, 0.8), rng.uniform(0.7, 1.2)])
    x, aisle = points[:, 0], rng.uniform(0, 1.2)
    is_floor = points[:, 2] < 0.05
    is_left, is_right = x < low + left + aisle * is_floor, x > high - right
    if high - low < left + aisle + right or (is_left | is_right).sum() < FEWEST_POINTS:
        return points
    points[is_right, 0] -= high - low - left - aisle - right
    points = points[is_left | is_right]
    return points - _bounds(points).mean(0) * (1, 1, 0)


def _storey(rng: Generator, rooms: Sequence[np.ndarray]) -> np.ndarray:
    points = _room(rng, rooms)
    if rng.random() < 0.15:
        gap = rng.choice([0.15, rng.uniform(-0.3, 1.5)])
        for _ in range(rng.integers(1, 4)):
            other, axis = _room(rng, rooms), rng.integers(2)
            other[:, axis] += _bounds(points)[1, axis] - _bounds(other)[0, axis] + gap
            points = np.vstack([points, other])
    return _covered(rng, points) if rng.random() < 0.4 else points


def _covered(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Under a ceiling, low or high, or under a roof."""
    low, high = _bounds(points)
    kind = rng.choice(("ceiling", "hall", "roof"), p=(0.5, 0.25, 0.25))
    eaves = rng.uniform(*{"ceiling": (2.15, 3.4), "hall": (3.2, 10), "roof": (0.9, 3.5)}[kind])
    x, y, _ = np.diag(high - low)
    top = sheet(rng, (*low[:2], eaves), x, y, DENSITY * (1.5 if kind == "roof" else 1))
    start = np.append(low[:2], min(high[2], eaves) if rng.random() < 0.7 else rng.uniform(0, eaves))
    sides = shapes.walls(rng, start, np.append(high[:2], eaves + 3 * (kind == "roof")), DENSITY)
    if kind == "roof" and rng.random() < 0.3:
        sides = sides[:0]
    parts = [top, sides, points]
    if rng.random() < 0.3:  # beams, ducts and lamps
        for _ in range(rng.integers(1, 6)):
            size = rng.uniform(0.1, 0.6, 3) + rng.choice([0, 1]) * x
            corner = np.append(low[:2] + rng.random(2) * (high - low - size)[:2], eaves)
            parts.append(shapes.block(rng, corner, corner + size * (1, 1, -1), DENSITY))
    everything = np.vstack(parts)
    rise = shapes.roof_heights(rng, everything[:, :2], low, high) if kind == "roof" else 0.0
    limit = np.broadcast_to(eaves + rise, len(everything))
    everything[: len(top), 2] = limit[: len(top)]
    keep = everything[:, 2] <= limit
    if rng.random() < 0.4:
        added = len(top) + len(sides)
        keep[:added] &= waves(rng, everything[:added], rng.uniform(1, 4)) > rng.uniform(-1, 0.3)
    return everything[keep] if keep.sum() > FEWEST_POINTS else points


def _partly_scanned(rng: Generator, points: np.ndarray) -> np.ndarray:
    (x, y, z), (low, high) = points.T, _bounds(points)
    keep = np.ones(len(points), bool)

    def ragged() -> np.ndarray | float:
        return waves(rng, points, 2) * rng.uniform(0, 0.25) if rng.random() < 0.4 else 0.0

    if rng.random() < 0.2:
        keep &= z < rng.uniform(0.7, 2.2) + ragged()
    if rng.random() < 0.18:
        keep &= z > log_uniform(rng, 0.03, 0.6) + ragged() / 4
    elif rng.random() < 0.12:  # a dark or shiny floor
        keep &= (z > 0.04) | (waves(rng, points, 1.5) > rng.uniform(-0.5, 1))
    if rng.random() < 0.3:
        spot = low + rng.uniform(0.25, 0.75, 3) * (high - low)
        turn = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 7)
        for angle in (turn, turn + np.pi / 2)[: rng.choice((1, 2), p=(0.3, 0.7))]:
            keep &= (x - spot[0]) * np.cos(angle) + (y - spot[1]) * np.sin(angle) > ragged()
    elif rng.random() < 0.1:
        spot = points[rng.integers(len(points))]
        keep &= np.hypot(x - spot[0], y - spot[1]) < rng.uniform(1.5, 4)
    elif rng.random() < 0.12:
        keep &= _one_frame(rng, points, low, high)
    points = points[keep] if keep.sum() > FEWEST_POINTS else points
    return with_holes(rng, points) if rng.random() < 0.1 and len(points) > 5000 else points


def _one_frame(rng: Generator, points: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """(N,) what a depth camera sees from one spot."""
    eye = np.append(low[:2] + rng.uniform(0.1, 0.9, 2) * (high - low)[:2], rng.uniform(0.9, 1.8))
    towards = (low + high) / 2 - eye
    pitch = rng.uniform(-0.1, 0.6)
    dip = [[np.cos(pitch), 0, -np.sin(pitch)], [0, 1, 0], [np.sin(pitch), 0, np.cos(pitch)]]
    axes = dip @ about_z(np.arctan2(towards[1], towards[0]) + rng.normal(0, 0.4))
    depth, right, up = axes @ (points - eye).T
    depth = np.maximum(depth, 1e-3)
    seen = (depth > 0.5) & (np.abs(right) < 0.6 * depth) & (np.abs(up) < 0.47 * depth)
    pixels = (np.array([right, up])[:, seen] / depth[seen] * 16 + 10).astype(int)
    nearest = np.full((20, 20), np.inf)
    np.minimum.at(nearest, tuple(pixels), depth[seen])
    seen[seen] = depth[seen] < 1.15 * nearest[*pixels]
    return seen


def _reflection(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Ghosts under a polished floor, or behind a mirror."""
    axis, ghosts = rng.choice(3, p=(0.15, 0.15, 0.7)), points.copy()
    ghosts[:, axis] = 2 * (axis < 2) * _bounds(points)[0, axis] - ghosts[:, axis]
    ghosts = ghosts[rng.random(len(ghosts)) < log_uniform(rng, 0.03, 1)]
    return with_holes(rng, ghosts) if rng.random() < 0.6 else ghosts


def _outdoors(rng: Generator, plan: np.ndarray) -> np.ndarray:
    land = shapes.landscape(rng, rng.uniform(10, 30), log_uniform(rng, 5, 200))
    land += (*rng.normal(plan.mean(0), 6), -log_uniform(rng, 0.1, 8))
    gap = rng.uniform(0, 4)
    return land[((land[:, :2] < plan[0] - gap) | (land[:, :2] > plan[1] + gap)).any(1)]


def _measured(rng: Generator, points: np.ndarray) -> np.ndarray:
    """With a scanner's density, drift, noise and strays."""
    share: np.ndarray | float = min(1, MOST_POINTS / len(points))
    if rng.random() < 0.15:
        share *= max(log_uniform(rng, 0.05, 1), 500 / len(points))
    elif rng.random() < 0.1:
        offsets = points - points[rng.integers(len(points))]
        share *= rng.uniform(2, 9) / (np.einsum("ij,ij->i", offsets, offsets) + 1e-6)
    points = points[rng.random(len(points)) < share].astype(np.float32)
    if rng.random() < 0.3 and len(points) < MOST_POINTS / 3:
        points = points.repeat(rng.integers(2, 4), 0)
    noise = rng.random(points.shape, np.float32) - 0.5
    points += noise * log_uniform(rng, 0.005, 0.08)
    if rng.random() < 0.4:
        points[:, 2] += waves(rng, points, 5) * log_uniform(rng, 0.01, 0.09)
    if rng.random() < 0.2:
        low, high = _bounds(points) + np.array([[-1], [1]]) * log_uniform(rng, 0.1, 5)
        count = int(len(points) * log_uniform(rng, 0.001, 0.05))
        points = np.vstack([points, rng.uniform(low, high, (count, 3)).astype(np.float32)])
    return points
