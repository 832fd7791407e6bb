"""Finding a scan's frame: which way is up, the units, the floor and the direction of the walls."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans.cloud import Cloud
from sparse_cmr3d.scans.directions import (
    ALONG,
    SQUARE,
    planes,
    refine_vertical,
    square_share,
    wall_angle,
)
from sparse_cmr3d.scans.extent import Floor, find_extent, find_floor
from sparse_cmr3d.scans.hypotheses import Stand
from sparse_cmr3d.scans.patches import Patches
from sparse_cmr3d.scans.priors import Prior, camera_up
from sparse_cmr3d.scans.sampling import face_areas, move
from sparse_cmr3d.scans.search import CLOSE, Reading, search
from sparse_cmr3d.scans.views import BAND
from sparse_cmr3d.structures.frame import (
    FREE,
    UPS,
    Frame,
    Units,
    in_units,
    metres,
    nearest_axis,
    units_of,
)
from sparse_cmr3d.structures.scan import FEWEST_POINTS, Scan

CERTAIN, CERTAIN_IF_USUAL = 0.7, 0.55  # the chance that a reading needs
POSSIBLE = 0.05  # and that at which a refusal names it
SPARSE = 2000  # points: in fewer, nothing would be found whatever the flags
MOST_AREA = 50_000  # square metres of a mesh
# Degrees. Rooms are this far from true in any training data, and an exact zero is easier to use.
LEAST_TILT, LEAST_TURN = 4.0, 3.0
# Metres.
MOST_RISE = 0.5  # a smaller tilt is levelled too, if it lifts the scan's far end by more
PERIOD = 0.32  # of the wave whose phase places the origin: a multiple of the usual voxel sizes
OFF_WALL = 0.02


class UnclearFrame(InputError):
    """The scan does not show which way is up, or its units."""

    could_be_usual = False  # whether z up and metres is among the readings that fit


class Placement(NamedTuple):
    frame: Frame
    boxes: np.ndarray  # (B, 2, 3) in the model's frame: corners of boxes that hold the building
    area: float  # of its surfaces, in square metres


def find_frame(scan: Scan, up: str | None = None, units: Units | None = None) -> Frame:
    """Estimate what is not given. Raises `UnclearFrame`, naming the readings, rather than guess."""
    return place(scan, up, units).frame


def place(scan: Scan, up: str | None = None, units: Units | None = None) -> Placement:
    Frame("z" if up is None else up, "m" if units is None or units == FREE else units)
    prior, stretch = _prior(scan, up, units)
    areas = face_areas(scan, np.diag(stretch))
    if prior.has_scale:
        _check_area(areas, prior.usual_units)
    cloud = Cloud.of(scan, stretch, areas)
    if len(cloud.points) < FEWEST_POINTS or not cloud.reach:
        if not (prior.up and prior.units):
            raise UnclearFrame(f"its {len(scan.points):,} points lie on a few spots")
        frame = Frame(prior.usual_ups[0], prior.usual_units, tuple(cloud.center.tolist()))
        return Placement(frame, np.array([[[-1e3] * 3, [1e3] * 3]]), 0.0)

    _check_precision(scan, cloud)
    reading = _choose(search(cloud, prior), prior, cloud, len(scan.points))
    scale = metres(reading.units)
    _check_area(areas, reading.units)
    if cloud.is_thinned:
        cloud = cloud.evened(scan, scale)
    frame = Frame(
        prior.up or nearest_axis(reading.vertical),
        reading.units,
        scale_estimated=reading.is_estimated,
    )
    if (stretch != 1).any():
        across = stretch[int("x" in frame.up)]
        frame = replace(frame, units=units_of(across), axis_scales=tuple(stretch.tolist()))
    frame = _squared(frame, cloud.patches(scale), reading.vertical)
    stand = Stand(cloud, scale, frame.axes)
    floor = find_floor(stand)
    boxes = find_extent(stand, floor.height)
    origin = _origin(stand, floor, boxes)
    in_file = cloud.center + origin @ stand.axes / (scale * stretch)
    area = len(stand.patches.points) * stand.patches.size**2
    return Placement(replace(frame, origin=tuple(in_file.tolist())), boxes - origin, area)


def _prior(scan: Scan, up: str | None, units: Units | None) -> tuple[Prior, np.ndarray]:
    """And the (3,) factors that give all of the file's axes one unit."""
    stretch, declared = np.ones(3), None
    if scan.scale is not None and len(set(scan.scale)) > 1:
        # Naming the unit of one of its axes does not contradict the file.
        if units is None or (units != FREE and np.isclose(scan.scale, metres(units), 1e-5).any()):
            stretch, units = np.array(scan.scale, float), "m"
    elif scan.scale is not None and units is None:
        declared = scan.scale[0]
    prior = Prior(up, units, scan.up, declared)
    if len(scan.points) < FEWEST_POINTS:  # nothing will be found, and there is nothing to go by
        prior = Prior(prior.usual_ups[0], prior.usual_units)
    elif scan.camera is not None:
        prior = replace(prior, camera_up=-scan.camera[:3, 1])
    elif up is None and scan.faces is None:
        prior = replace(prior, camera_up=camera_up(scan.points))
    return prior, stretch


def _check_area(areas: np.ndarray, units: Units) -> None:
    if (area := areas.sum() * metres(units) ** 2) > MOST_AREA:
        raise InputError(
            f"{in_units(units)}, its faces cover {area:,.0f} square metres; "
            f"the limit is {MOST_AREA:,}: split it, or give other --units"
        )


def _check_precision(scan: Scan, cloud: Cloud) -> None:
    """Map coordinates saved as float32 leave a room in slices, half a metre apart."""
    step = np.spacing(np.abs(cloud.center).max().astype(np.float32))
    if step > 0.1 and step > cloud.thickness / 25:
        some = scan.points[:: 1 + len(scan.points) // 10_000]
        if scan.faces is None and np.array_equal(some, some.astype(np.float32)):
            raise InputError(
                f"float32 has rounded its coordinates to steps of {step:g}: "
                "export it again in float64, or nearer to the origin"
            )


def _choose(readings: list[Reading], prior: Prior, cloud: Cloud, count: int) -> Reading:
    """The likeliest, unless others are near it in what the user has left open."""
    best, is_building = readings[0], sum(reading.chance for reading in readings)

    def disputed(reading: Reading) -> set[str]:
        zoom = abs(np.log(metres(reading.units) / metres(best.units)))
        differs = {
            "--up": not prior.up and nearest_axis(reading.vertical) != nearest_axis(best.vertical),
            "--units": prior.units is None and zoom > CLOSE / 2,
        }
        return {flag for flag in differs if differs[flag]}

    agreed = sum(reading.chance for reading in readings if not disputed(reading))
    is_usual = best.units == prior.usual_units and nearest_axis(best.vertical) == prior.usual_ups[0]
    if agreed >= (CERTAIN_IF_USUAL if is_usual else CERTAIN) or (prior.up and prior.units):
        return best

    possible = [reading for reading in readings if reading.chance >= POSSIBLE * is_building]
    flags = sorted(set().union(*map(disputed, possible)), reverse=True)
    is_solid = cloud.sides[0] > cloud.sides[2] / 300  # neither a line nor a plane
    if flags and is_building > 0.5 and is_solid:
        names = (
            f"{nearest_axis(r.vertical)} up, {in_units(r.units)} ({r.chance:.0%})" for r in possible
        )
        problem = f"it could be {' or '.join(names)}: give {' and '.join(flags)}"
        could_be_usual = any(
            nearest_axis(reading.vertical) == (prior.up or "z")
            and reading.units == (prior.units or "m")
            for reading in possible
        )
    else:
        flags = [
            flag for flag, known in (("--up", prior.up), ("--units", prior.units)) if not known
        ]
        problem = "it does not look like the inside of a building"
        if prior.units not in (None, FREE) and is_solid:
            problem = f"{in_units(prior.usual_units)} {problem}: check --units, or give --up too"
        elif len(cloud.points) >= SPARSE and is_solid:
            problem += f"; if it is one, give {' and '.join(flags)}"
        could_be_usual = 1 < cloud.sides[2] * metres(prior.usual_units) < 500
    extent = " x ".join(f"{side:.4g}" for side in np.ptp(cloud.points, axis=0) / cloud.stretch)
    error = UnclearFrame(f"its {count:,} points span {extent}, and {problem}")
    error.could_be_usual = bool(could_be_usual)
    raise error


def _squared(frame: Frame, patches: Patches, vertical: np.ndarray) -> Frame:
    """With the tilt and the angle of the walls, where they matter."""
    normals = planes(patches.normals)
    axis = np.array(UPS[frame.up], float)
    is_tilted = vertical @ axis < np.cos(np.radians(LEAST_TILT))
    if not is_tilted and np.ptp(patches.points @ (vertical - axis)) > MOST_RISE:
        is_tilted = _evenness(patches, vertical) > 1.5 * _evenness(patches, axis)
    if is_tilted:
        vertical = refine_vertical(normals, vertical)
        if square_share(normals, vertical) > SQUARE:
            frame = replace(frame, vertical=tuple(vertical.round(6).tolist()))
    turn = wall_angle(normals @ frame.axes.T)
    return replace(frame, turn=turn if abs(np.degrees(turn)) > LEAST_TURN else 0.0)


def _evenness(patches: Patches, vertical: np.ndarray) -> float:
    """Largest when the level patches share a few heights."""
    heights = patches.points[np.abs(patches.normals @ vertical) > ALONG] @ vertical
    return np.square(np.unique(np.floor(heights / BAND), return_counts=True)[1]).sum()


def _origin(stand: Stand, floor: Floor, boxes: np.ndarray) -> np.ndarray:
    """(3,) in the stand's frame: on the floor, near the middle of the building.

    The origin fixes the voxels, so it should not move when a few points do. The mean of the points
    moves by millimetres; the phase of a wave fitted to them, which the walls set, far less.
    """
    bounds = np.array([boxes[:, 0].min(0), boxes[:, 1].max(0)])
    rows, mean = move(stand.cloud.points, np.zeros(3), stand.axes * stand.scale, bounds)
    origin = np.array([*mean[:2], floor.height])
    for axis in 0, 1:
        phases = (rows[:, axis] - np.float32(mean[axis])) * np.float32(2 * np.pi / PERIOD)
        crest = np.arctan2(np.sin(phases).sum(), np.cos(phases).sum()) * PERIOD / (2 * np.pi)
        origin[axis] += crest - np.copysign(OFF_WALL, crest)  # a wall on a voxel's side is split
    if floor.is_seen:
        heights = rows[:, 2] - np.float32(floor.height)
        heights, level = heights[np.abs(heights) < 0.2], np.float32(0)
        for _ in range(6):
            weights = np.exp(np.square(heights - level) * np.float32(-0.5 / 0.03**2))
            level = (weights * heights).sum() / (weights.sum() + np.float32(1e-9))
        # Nor should rounding split a floor that is exactly flat.
        origin[2] += np.clip(level, -BAND / 2, BAND / 2) - 1e-4
    return origin
