"""Where the building is in an upright scan: its lowest floor, and the ground that it covers."""

from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.directions import ALONG
from sparse_cmr3d.scans.hypotheses import Stand
from sparse_cmr3d.scans.judge import AS_SHOWN, Verdict
from sparse_cmr3d.scans.patches import Patches
from sparse_cmr3d.scans.views import BAND, SIDE, Base, find_bases

# Metres.
UNDER_FLOOR = 0.25  # points lower than this are reflections, or the street
MARGIN = 0.6  # kept around the building's surfaces
ONE_ROOM = 9.0  # a scan no longer than this has no room for a street
CELL = 0.75  # parts of the plan that are further apart than one or two of these are detached
WIDE_FLOOR = 15.0  # square metres: no bed or table is as large
MOST_CELLS = 2000  # along a side of the plan
MOST_JUDGED = 50  # detached parts; the smaller ones after these are kept
FEWEST_PATCHES = 20  # in a detached part that is more than strays
# A storey is left out only if the judge is this sure that it is none.
NO_FLOOR, NO_BUILDING = -3.0, 2.0


class Floor(NamedTuple):
    height: float
    is_seen: bool  # if not, it is estimated from what stands on it


def find_floor(stand: Stand) -> Floor:
    """The lowest base that the judge takes for a floor, or for a little above one."""
    first, *others = stand.bases
    plan = np.ptp(stand.patches.points.T[:2].copy(), axis=1).prod()
    if first.area > max([plan / 5, *(2 * base.area for base in others)]) and plan < ONE_ROOM**2:
        return Floor(first.height, True)
    judged: list[tuple[Base, Verdict]] = []
    for base in stand.bases:
        for window in stand.windows(base, 3):
            verdict = stand.judge(window)
            if verdict.upright > (NO_FLOOR if base.area and _is_covered(stand, window) else 0):
                is_wide = base.area > min(plan / 5, WIDE_FLOOR)
                if is_wide and verdict.floors[AS_SHOWN] < BAND:  # if not, it is the street
                    return Floor(base.height, True)
                return _floor_near(stand, base, window)
            judged.append((base, verdict))
    best = max(verdict.upright for _, verdict in judged)
    base = next(base for base, verdict in judged if verdict.upright >= best + NO_FLOOR)
    return Floor(base.height, base.area > 0)


def _is_covered(stand: Stand, window: np.ndarray) -> bool:
    """Whether a ceiling or another floor lies over a window."""
    x, y, z = (stand.patches.points - window).T
    over = (np.maximum(np.abs(x), np.abs(y)) < SIDE / 2) & (z > 2)
    return bool(np.sum(np.abs(stand.patches.normals[over, 2]) > ALONG) >= 2 * FEWEST_PATCHES)


def _floor_near(stand: Stand, base: Base, window: np.ndarray) -> Floor:
    """Where the judge puts it, or a level surface just there."""
    # The mean over the four mirror images is the same for a mirrored scan.
    floors = [stand.judge(window, symmetry=number).floors for number in range(4)]
    height = window[2] + np.mean(floors, 0)[AS_SHOWN]
    for level in stand.bases:
        if level.area and -BAND < level.height - height < (BAND / 2 if level is base else BAND):
            return Floor(level.height, True)
    return Floor(height, False)


def find_extent(stand: Stand, floor: float) -> np.ndarray:
    """(B, 2, 3): the lowest and highest corners of boxes that hold the building."""
    patches = stand.patches.select(stand.patches.points[:, 2] > floor - UNDER_FLOOR)
    boxes = [_box(patches, floor)]
    if (boxes[0][1] - boxes[0][0])[:2].max() > ONE_ROOM + 2 * MARGIN:
        parts = sorted(_detached_parts(patches), key=lambda part: -len(part.points))
        if len(parts) > 1:
            parts[:MOST_JUDGED] = (part for part in parts[:MOST_JUDGED] if _is_indoors(stand, part))
        boxes = [_box(part, floor) for part in parts] or boxes
    return np.array(boxes)


def _box(patches: Patches, floor: float) -> np.ndarray:
    columns = patches.points.T.copy()
    low, high = columns.min(1) - MARGIN, columns.max(1) + MARGIN
    return np.array([(*low[:2], floor - UNDER_FLOOR), high])


def _detached_parts(patches: Patches) -> list[Patches]:
    from scipy import ndimage

    plan = patches.points[:, :2].T - patches.points[:, :2].min(0)[:, None]
    cells = (plan / max(CELL, plan.max() / MOST_CELLS)).astype(int)
    occupied = np.zeros(cells.max(1) + 1, bool)
    occupied[*cells] = True
    part = ndimage.label(occupied, np.ones((3, 3)))[0][*cells]
    members = np.split(part.argsort(kind="stable"), np.bincount(part)[1:-1].cumsum())
    return [patches.select(rows) for rows in members if len(rows) >= FEWEST_PATCHES]


def _is_indoors(stand: Stand, part: Patches) -> bool:
    windows = (window for base in find_bases(part) for window in stand.windows(base, 3, part))
    return any(stand.judge(window).no_building < NO_BUILDING for window in windows)
