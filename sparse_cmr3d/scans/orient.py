"""Finding a scan's frame: which way is up, the units, the floor and the direction of the walls."""

from dataclasses import replace

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans.evidence import Stance
from sparse_cmr3d.scans.sampling import sample_faces
from sparse_cmr3d.scans.surfaces import (
    ALONG,
    Surfaces,
    find_surfaces,
    main_axes,
    mean_normal,
    view_direction,
    wall_angle,
)
from sparse_cmr3d.structures.frame import UNITS, UPS, Frame, Units, metres
from sparse_cmr3d.structures.scan import FEWEST_POINTS, Scan

MARGIN = 1.5  # in score, by which the answer must beat any other
# Degrees. Rooms are this far from true in any training data, and an exact zero is easier to use.
LEAST_TILT, LEAST_TURN = 4.0, 3.0


class UnclearFrame(InputError):
    """The scan does not show which way is up, or its units."""

    could_be_usual = False  # whether z up and metres is among the readings that fit


def find_frame(scan: Scan, up: str | None = None, units: Units | None = None) -> Frame:
    """Estimate what is not given. Raises `UnclearFrame`, naming the flag, rather than guess."""
    frame = Frame("z" if up is None else up, "m" if units is None else units)
    points = sample_faces(scan, count=200_000).points
    surfaces = find_surfaces(points) if len(points) >= FEWEST_POINTS else None
    if surfaces is None:
        # With too few points, nothing is found whatever the frame.
        if len(points) >= FEWEST_POINTS and None in (up, units):
            raise UnclearFrame("its points lie on a few spots: give --up and --units")
        return replace(frame, origin=tuple(np.median(points, 0).tolist()))

    _check_precision(scan.points, surfaces)
    stance, units = _choose(_stances(surfaces, up), surfaces, len(scan.points), up, units)
    if stance.above and stance.height * metres(units) > 2:
        raise InputError("has several storeys: crop it to one storey at a time")
    frame = Frame(up or stance.up, units)
    vertical = mean_normal(surfaces.normals, stance.vertical)
    tilted = replace(frame, vertical=tuple(vertical.round(6).tolist()))
    if surfaces.sparse or not _is_room(stance, units, surfaces):  # its tilt means nothing
        stance = Stance.of(surfaces, frame.axes, None)
    elif np.degrees(tilted.tilt) > LEAST_TILT:
        frame = tilted
    turn = wall_angle(surfaces.normals @ frame.axes.T)
    # The origin is the middle of the scan, brought down to the floor.
    origin = surfaces.center + frame.axes[2] * stance.floor
    return replace(
        frame,
        origin=tuple(origin.tolist()),
        turn=turn if abs(np.degrees(turn)) > LEAST_TURN else 0.0,
    )


def _check_precision(points: np.ndarray, surfaces: Surfaces) -> None:
    """Map coordinates saved as float32 leave a room in slices, half a metre apart."""
    step = np.spacing(np.abs(surfaces.center).max().astype(np.float32))
    coarse = step > max(0.1, np.ptp(surfaces.points, axis=0).min() / 25)
    if coarse and np.array_equal(points, points.astype(np.float32)):
        raise InputError(
            f"float32 has rounded its coordinates to steps of {step:g}: "
            "export it again in float64, or nearer to the origin"
        )


def _stances(surfaces: Surfaces, up: str | None) -> list[Stance]:
    """The scan stood on each of the six sides that its surfaces give it."""
    axes = main_axes(surfaces.normals)
    facing = (np.abs(surfaces.normals @ axes.T) > ALONG).sum(0)
    view = view_direction(surfaces)
    sides = [np.roll(axes, shift, 0) * sign for shift in range(3) for sign in (1, -1)]
    # Too few planes, or all of them parallel, fix no axes: the file's own are the better guess.
    if facing.sum() < max(0.15 * len(surfaces.points), 200) or np.median(facing) < 30:
        sides = [_level_axes(surfaces, name) for name in UPS]
    if up is not None:
        sides = [side for side in sides if side[2] @ UPS[up] > 0.57]
    return [Stance.of(surfaces, side, view) for side in sides]


def _level_axes(surfaces: Surfaces, up: str) -> np.ndarray:
    return Frame(up, turn=wall_angle(surfaces.normals @ Frame(up).axes.T)).axes


def _choose(
    stances: list[Stance], surfaces: Surfaces, count: int, up: str | None, units: str | None
) -> tuple[Stance, str]:
    readings = [(stance, name) for stance in stances for name in ([units] if units else UNITS)]
    scores = [stance.score(name) for stance, name in readings]
    ranked = [readings[i] for i in np.argsort(scores)[::-1] if scores[i] > max(scores) - MARGIN]
    best, best_units = ranked[0]

    doubts = {}
    if up is None and len(ups := dict.fromkeys(stance.up for stance, _ in ranked)) > 1:
        doubts["--up"] = f"{' or '.join(ups)} could be up"
    if up is None and best.camera_up and best.vertical @ UPS[best.camera_up] < 0:
        doubts["--up"] = f"it is a depth frame, with {best.camera_up} or {best.up} up"
    if len(names := dict.fromkeys(name for _, name in ranked)) > 1:
        doubts["--units"] = f"it could be in {' or '.join(names)}"
    if not _is_room(best, best_units, surfaces):
        flags = [flag for flag, given in (("--up", up), ("--units", units)) if given is None]
        doubts = dict.fromkeys(flags, "it does not look like a room")
    if doubts:
        extent = " x ".join(f"{side:.4g}" for side in np.ptp(surfaces.points, axis=0))
        reasons = ", and ".join(dict.fromkeys(doubts.values()))
        error = UnclearFrame(
            f"its {count:,} points span {extent}, and {reasons}: give {' and '.join(doubts)}"
        )
        error.could_be_usual = any(
            stance.up == (up or "z") and name == (units or "m") for stance, name in ranked
        )
        raise error
    return best, best_units


def _is_room(stance: Stance, units: str, surfaces: Surfaces) -> bool:
    has_floor = stance.floor_share > 0.02 or stance.camera_up is not None or surfaces.sparse
    return has_floor and stance.size_score(units) > -6 and surfaces.reach < stance.height
