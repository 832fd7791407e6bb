"""From a furnished room to its scan."""

from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.rooms.layout.room import Room
from sparse_cmr3d.data.rooms.sensor.color import colorize
from sparse_cmr3d.data.rooms.sensor.noise import NOISE
from sparse_cmr3d.data.rooms.sensor.reconstruction import DENSEST, Cloud, lost_legs, reconstruct
from sparse_cmr3d.data.rooms.sensor.scanner import visible, walk
from sparse_cmr3d.data.rooms.sensor.sensors import CAMERAS
from sparse_cmr3d.data.rooms.sensor.stations import depth_frame, laser_scan
from sparse_cmr3d.data.rooms.sensor.surfaces import Patches, cover

STATIONS = {"laser": laser_scan, "frame": depth_frame}
# To get a box, an object must show this many points and square metres, and this share of itself.
FEWEST_POINTS = 5  # evaluation drops a detection that holds fewer
LEAST_AREA, LEAST_SHARE = 0.035, 0.05
# A sliver of one of these is like any ragged edge of a wall, so they must show more.
LEAST_SHARES = {"picture": 0.25, "window": 0.12, "door": 0.12}
# Far from a station nobody could name it with fewer points than this, in all and a square metre.
FEWEST_FROM_STATION, SPARSEST = 30, 110


class Capture(NamedTuple):
    points: np.ndarray  # (N, 3) float32
    colors: np.ndarray  # (N, 3) float32
    item: np.ndarray  # (N,) each point's item in the room, or -1 for noise
    recognisable: np.ndarray  # (items,) bool


def capture(room: Room, sensor: str, points: int, exact: bool, damage: float) -> Capture:
    """A scan of ``points`` points if ``exact``, else of up to two and a half times that."""
    rng, items = room.rng, len(room.items)
    generator = np.random.default_rng(rng.getrandbits(64))
    noise = generator.random(NOISE, np.float32)
    parts, part_item = room.parts()
    patches = cover(parts, room.library.samples, min(7000 + round(1.1 * points), 200_000), noise)
    whole = np.bincount(part_item, patches.areas(len(parts)), items)

    cloud, fewest, sparsest = None, FEWEST_FROM_STATION, SPARSEST
    if sensor in STATIONS:
        cloud, seen = STATIONS[sensor](room, patches, parts, 2 * points, damage, noise)
    if cloud is None or len(cloud.points) < min(points / 10, 2000):  # it stood facing a wall
        cloud, seen = _carry(room, sensor, patches, parts, part_item, points, exact, damage, noise)
        fewest, sparsest = FEWEST_POINTS, 0
    colors = colorize(room, parts, cloud, generator, noise)

    item = part_item[cloud.part]
    if rng.chance(0.3):
        strays = generator.integers(len(item), size=int(len(item) * rng.skewed(0, 0.005) * damage))
        cloud.points[strays] += generator.normal(0, rng(0.05, 0.25), (len(strays), 3))
        item[strays] = -1
    counts, areas = (
        np.bincount(item + 1, minlength=items + 1)[1:],
        np.bincount(part_item, seen, items),
    )
    shares = np.array([LEAST_SHARES.get(i.label or "", LEAST_SHARE) for i in room.items])
    enough = counts >= np.maximum(fewest, sparsest * areas)
    return Capture(
        cloud.points, colors, item, enough & (areas > np.maximum(LEAST_AREA, shares * whole))
    )


def _carry(
    room: Room,
    sensor: str,
    patches: Patches,
    parts: np.ndarray,
    part_item: np.ndarray,
    points: int,
    exact: bool,
    damage: float,
    noise: np.ndarray,
) -> tuple[Cloud, np.ndarray]:
    """What a camera that is carried round gives, and (P,) the area seen of each part."""
    rng, camera = room.rng, CAMERAS.get(sensor, CAMERAS["handheld"])
    focal = min(round(16 + points**0.5 / 7), 64)
    patches = visible(patches, parts, walk(room, camera, damage), focal)
    if not exact:
        scale = rng.choices((rng(0.4, 0.8), rng(0.8, 1.25), 2.5), (27, 60, 13))[0]
        complete = DENSEST * patches.areas(len(parts)).sum()
        points = round(max(min(scale * points, complete), points / 4))
    bare = lost_legs(room, damage)[part_item]
    cloud = reconstruct(patches, parts, bare, points, damage, camera, rng, noise)
    return cloud, patches.areas(len(parts))
