"""Labelled views, proposed by the code that proposes them in a user's scan."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparse_cmr3d.scans.directions import about_z, planes, upright_axes
from sparse_cmr3d.scans.judge import CORRECTIONS, MISREAD, NO_BUILDING, UPRIGHT
from sparse_cmr3d.scans.patches import Patches, find_patches
from sparse_cmr3d.scans.views import SIDE, draw_view, find_bases, find_windows
from sparse_cmr3d.training.judge.scenes import Building, awkward_building
from sparse_cmr3d.training.judge.shapes import UP, no_building

FLOOR_RANGE = -0.65, 0.3  # metres from a base: a floor further off makes the view a misreading
WRONG_UPS = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, -1], [0, 0, -1]], float)


class Example(NamedTuple):
    cells: np.ndarray  # uint16: where the view's grid is not zero
    values: np.ndarray  # uint8: and what it is there, in hundredths
    profile: np.ndarray
    kind: int
    correction: float  # the log of the true scale over that of the view
    floor: float  # above the base, as the view measures it


def examples(rng: Generator, rooms: Sequence[np.ndarray]) -> Iterator[Example]:
    """Without end: several views of one scene, then of the next."""
    while True:
        building = awkward_building(rng, rooms) if rng.random() < 0.93 else None
        points = no_building(rng) if building is None else building.points
        if len(points) < 100:
            continue
        # The scan is off the origin and askew, as it is to the grid of its patches.
        pose = about_z(rng.choice([0, rng.uniform(0, 7)]))
        shift = rng.random(3)
        cloud = (points @ pose.T + shift).astype(np.float32)
        if building is not None:
            building = building._replace(floors=[floor + shift[2] for floor in building.floors])

        near = np.clip(rng.normal(0, 0.33), -0.8, 0.8)
        plans = [(near, [UP] * 3 + [_wrong_up(rng) for _ in range(2)])]
        if rng.random() < 0.5:
            far = rng.choice((-1, 1)) * (0.5 + rng.exponential(0.55))
            plans.append((far, [UP, _wrong_up(rng)]))
        for error, ups in plans:
            patches = find_patches(cloud, np.exp(-error))
            normals = planes(patches.normals)
            for up in ups:
                vertical = up + rng.normal(0, rng.choice([0.002, 0.008, 0.025]), 3)
                axes = upright_axes(normals, vertical / np.linalg.norm(vertical))
                if rng.random() < 0.08:
                    axes = about_z(rng.uniform(0, 7)) @ axes
                window = _window(rng, patches.turned(axes)) * np.exp(error)
                correction = error + rng.uniform(-0.3, 0.3)
                kind, floor = _truth(building, (window @ axes), pose, shift, up is UP, correction)
                scale = np.exp(-correction)
                view = draw_view(cloud, axes * scale, window * scale)
                cells = np.flatnonzero(view.grid.ravel() > 0.01)
                values = np.rint(view.grid.ravel()[cells] * 100).astype(np.uint8)
                profile = view.profile.astype(np.float16)
                yield Example(cells.astype("u2"), values, profile, kind, correction, floor * scale)


def _wrong_up(rng: Generator) -> np.ndarray:
    if rng.random() < 0.85:
        return WRONG_UPS[rng.integers(len(WRONG_UPS))]
    tilt, turn = rng.uniform(0.3, np.pi), rng.integers(4) * np.pi / 2
    return np.array([np.sin(tilt) * np.cos(turn), np.sin(tilt) * np.sin(turn), np.cos(tilt)])


def _window(rng: Generator, patches: Patches) -> np.ndarray:
    bases = find_bases(patches)
    base = bases[0 if rng.random() < 0.7 else rng.integers(len(bases))]
    *_, window = islice(find_windows(patches, base), rng.choice((1, 2, 3), p=(0.7, 0.2, 0.1)))
    return window + rng.normal(0, (0.25, 0.25, 0.012))


def _truth(
    building: Building | None,
    spot: np.ndarray,
    pose: np.ndarray,
    shift: np.ndarray,
    is_upright: bool,
    correction: float,
) -> tuple[int, float]:
    """What a view whose base is at ``spot`` in the cloud shows, and the floor's height above it."""
    if building is None:
        return NO_BUILDING, 0.0
    plan = ((spot - shift) @ pose)[:2]
    if np.maximum(building.plan[0] - plan, plan - building.plan[1]).max() > SIDE / 2:
        return NO_BUILDING, 0.0
    floor = min((floor - spot[2] for floor in building.floors), key=abs)
    if is_upright and FLOOR_RANGE[0] < floor < FLOOR_RANGE[1] and abs(correction) < CORRECTIONS[-1]:
        return UPRIGHT, floor
    return MISREAD, 0.0
