"""Points on a building's walls, floors, ceilings, doors and stairs, as a scanner finds them."""

from collections.abc import Iterator, Sequence

import numpy as np

from sparse_cmr3d.data.rooms.buildings.layout import RISER, Space
from sparse_cmr3d.structures.boxes import corners, turned

DENSITY = 700  # points to a square metre
# A box's faces: a corner in `CORNERS`, and the two next to it.
BACK, FRONT, LEFT, RIGHT = (0, 3, 4), (1, 2, 5), (3, 2, 7), (0, 1, 4)
BOTTOM, TOP = (0, 1, 3), (4, 5, 7)


def plane(rng: np.random.Generator, corner: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    count = int(np.linalg.norm(np.cross(u, v)) * DENSITY)
    return corner + rng.random((count, 2)) @ np.array([u, v])


def faces(rng: np.random.Generator, box: np.ndarray, *which: tuple[int, int, int]) -> np.ndarray:
    spots = corners(box[None])[0]
    return np.vstack(
        [plane(rng, spots[a], spots[b] - spots[a], spots[c] - spots[a]) for a, b, c in which]
    )


def outside(points: np.ndarray, boxes: Sequence[np.ndarray]) -> np.ndarray:
    """Those of (N, 3) points that are in none of the (7,) boxes."""
    for box in boxes:
        points = points[(np.abs(turned(points - box[:3], -box[6])) > box[3:6] / 2).any(1)]
    return points


def waves(rng: np.random.Generator, points: np.ndarray, length: float) -> np.ndarray:
    """(N,) smooth noise with a deviation of 1, that changes over about ``length`` metres."""
    phases = points @ rng.normal(0, 2 / length, (3, 8)) + rng.uniform(0, 2 * np.pi, 8)
    return np.sin(phases.astype(np.float32)).sum(1) / 2


def shell(rng: np.random.Generator, space: Space, has_ceiling: bool) -> Iterator[np.ndarray]:
    """A room's floor, walls, ceiling and stairs."""
    low, high = space.outline.min(0), space.outline.max(0)
    x, y, z = np.diag([*high - low, space.ceiling - space.floor])
    levels = [
        plane(rng, np.r_[low, height], x, y)
        for height in [space.floor] + [space.ceiling] * has_ceiling
    ]
    walls = [
        plane(rng, np.r_[corner, space.floor], np.r_[side, 0], z)
        for corner, side in zip(space.outline, space.sides, strict=True)
    ]
    yield outside(np.vstack([*(own[space.holds(own)] for own in levels), *walls]), space.openings)
    for flight in space.flights:
        count = round(flight[5] / RISER)
        size = flight[3:6] / (count, 1, count)
        for place in np.arange(count) - (count - 1) / 2:
            center = flight[:3] + turned(size * (place, 0, place), flight[6])
            yield faces(rng, np.r_[center, size, flight[6]], BACK, TOP)


def leaf(rng: np.random.Generator, doorway: np.ndarray) -> np.ndarray:
    """(7,) the box of a door that is shut, or has swung into the first room."""
    swing = rng.choice((0, rng.uniform(1.2, 1.6)))
    hinge = turned(np.array([doorway[3] / 2, -doorway[4] / 2, 0]), doorway[6])
    middle = turned(np.array([-0.02, doorway[4] / 2, 0]), doorway[6] - swing)
    return np.r_[doorway[:3] + hinge + middle, 0.04, doorway[4:6], doorway[6] - swing]
