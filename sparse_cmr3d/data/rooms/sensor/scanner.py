"""What a person sees who walks round a room with a depth camera."""

import math

import numpy as np

from sparse_cmr3d.data.rooms.catalog.parts import SHELL, Pose
from sparse_cmr3d.data.rooms.layout.room import Room, Space
from sparse_cmr3d.data.rooms.sensor.sensors import Camera
from sparse_cmr3d.data.rooms.sensor.surfaces import LOWEST_CAMERA, Patches
from sparse_cmr3d.ops.cpu.jit import kernel

# A view is a short sweep of the camera from one spot, so it is wider than a single frame.
VIEW = np.dtype([(name, np.float64) for name in ("x", "y", "z", "yaw", "pitch", "rise", "reach")])
HALF_WIDTH = 1.15  # the tangent of half a view's width; a view's "rise" is that of half its height
NEAREST = 0.35
GRAZING = 0.2  # the cosine of the most slanted surface that returns a depth
RUN = 32  # patches that are culled together


def walk(room: Room, camera: Camera, damage: float) -> np.ndarray:
    """(V,) `VIEW` records: a look at each wall, at the furniture, and here and there."""
    rng = room.rng
    pitch, reach, rise = rng(*camera.pitch), rng(*camera.reach), rng(0.5, 0.9)
    haste = min(rng.skewed(0, camera.haste) * damage, 0.8)
    looks_up = rng.pick(0, 0, 0.05, 0.15, 0.25)
    whole_ceiling = room.has_ceiling and rng.chance(camera.overhead)
    views = []
    for space in room.spaces:
        for spot, target in _sights(space, haste) if space.entered else ():
            x, y, height = target.x - spot.x, target.y - spot.y, rng(LOWEST_CAMERA, 1.7)
            # People keep to a habitual slant, and only half turn it to what they look at.
            tilt = (pitch + math.atan2(target.z - height, math.hypot(x, y))) / 2 + rng(-0.25, 0.1)
            if rng.chance(looks_up):
                tilt = rng(-0.1, 0.3)
            place = (spot.x + rng.around(0.1), spot.y + rng.around(0.1), height)
            yaw = math.atan2(y, x) + rng.around(0.25)
            views.append((*place, yaw, tilt, rise * rng(0.85, 1.1), reach * rng(0.85, 1.1)))
            if whole_ceiling and rng.chance(0.4):
                views.append((*place, yaw, rng(0.3, 0.8), 1.0, reach))
    return np.array(views, VIEW)


def _sights(space: Space, haste: float) -> list[tuple[Pose, Pose]]:
    """Where to stand in a space, and what to look at from there."""
    rng, spots = space.rng, space.standing_spots()
    targets = space.outline(2.0) + spots[: 1 + int(space.area / 8)]
    for item in space.room.items:
        if item.label and space.holds(item.pose):
            targets.append(item.pose.at(z=item.shape.height / 2))
    rng.shuffle(targets)
    wanted = max(5, round(min(1.4 * len(targets), 18 + space.area * 0.65, 42) * (1 - haste)))
    sights = list(space.sights)
    for target in (2 * targets)[:wanted]:
        distance, choice = rng(0.9, 2.3), rng.choices(spots, k=5)
        misfit = [abs(math.dist(target[:2], spot[:2]) - distance) for spot in choice]
        sights.append((choice[misfit.index(min(misfit))], target))
    return sights


def visible(
    patches: Patches,
    parts: np.ndarray,
    views: np.ndarray,
    focal: int,
    grazing: float = GRAZING,
    half_width: float = HALF_WIDTH,
) -> Patches:
    """The patches that some view sees. ``focal`` is the depth buffers' focal length in pixels."""
    geometry = patches.geometry
    blocks_from_behind = (parts["kind"] == SHELL)[patches.part]
    seen = np.zeros(len(geometry), np.bool_)
    side = 2 * math.ceil(focal * HALF_WIDTH) + 2
    depths = np.empty((side, side), np.float32)
    waiting = np.empty((len(geometry), 3), np.int32), np.empty(len(geometry), np.float32)
    spheres = np.empty((-(-len(geometry) // RUN), 4), np.float32)
    _bound(geometry, spheres)
    _look(
        geometry,
        blocks_from_behind,
        spheres,
        views,
        float(focal),
        grazing,
        half_width,
        depths,
        *waiting,
        seen,
    )
    rows = np.flatnonzero(seen)
    return Patches(geometry.take(rows, 0), patches.part[rows])


@kernel(fastmath=True)
def _bound(geometry: np.ndarray, spheres: np.ndarray) -> None:
    """A sphere round each run of patches."""
    for run in range(len(spheres)):
        squared = 0.0
        for axis in range(3):
            low = high = geometry[run * RUN, axis]
            for row in range(run * RUN, min(run * RUN + RUN, len(geometry))):
                low, high = min(low, geometry[row, axis]), max(high, geometry[row, axis])
            spheres[run, axis] = (low + high) / 2
            squared += (high - low) * (high - low)
        spheres[run, 3] = math.sqrt(squared) / 2


@kernel(fastmath=True)
def _look(
    geometry: np.ndarray,
    blocks_from_behind: np.ndarray,
    spheres: np.ndarray,
    views: np.ndarray,
    focal: float,
    grazing: float,
    half_width: float,
    depths: np.ndarray,
    waiting: np.ndarray,
    waiting_depth: np.ndarray,
    seen: np.ndarray,
) -> None:
    """For each view, draw the patches into a depth buffer, then mark those at its front."""
    middle, last = len(depths) / 2, len(depths) - 1
    for index in range(len(views)):
        view = views[index]
        cos, sin = math.cos(view.yaw), math.sin(view.yaw)
        level, lift = math.cos(view.pitch), math.sin(view.pitch)
        depths.fill(1e9)
        count = 0
        for run in range(len(spheres)):
            x, y, z = spheres[run, 0] - view.x, spheres[run, 1] - view.y, spheres[run, 2] - view.z
            ahead, radius = x * cos + y * sin, spheres[run, 3]
            depth = ahead * level + z * lift
            if (
                depth - radius > view.reach
                or abs(x * sin - y * cos) > depth * half_width + 1.53 * radius
                or abs(z * level - ahead * lift) > depth * view.rise + 1.42 * radius
            ):
                continue
            for row in range(run * RUN, min(run * RUN + RUN, len(geometry))):
                patch = geometry[row]
                x, y, z = patch[0] - view.x, patch[1] - view.y, patch[2] - view.z
                facing = -(x * patch[3] + y * patch[4] + z * patch[5])
                if patch[6] == 0 or (facing < 0 and not blocks_from_behind[row]):
                    continue
                ahead = x * cos + y * sin
                depth = ahead * level + z * lift
                right, up = x * sin - y * cos, z * level - ahead * lift
                if depth < 0.1 or abs(right) > depth * half_width or abs(up) > depth * view.rise:
                    continue
                scale = focal / depth
                u, v = middle + right * scale, middle + up * scale
                half = max(0.8 * patch[6] * scale - 0.5, 0.0)
                for j in range(max(int(v - half), 0), min(int(v + half), last) + 1):
                    for i in range(max(int(u - half), 0), min(int(u + half), last) + 1):
                        depths[j, i] = min(depths[j, i], np.float32(depth))
                if seen[row]:
                    continue
                distance = math.sqrt(x * x + y * y + z * z)
                if NEAREST < distance < view.reach and facing > grazing * distance:
                    # A slanted surface's own patches stand in front of each other by this much.
                    slack = 0.8 * max(patch[6], depth / focal) * distance / facing
                    waiting[count, 0], waiting[count, 1], waiting[count, 2] = row, int(v), int(u)
                    waiting_depth[count] = depth - slack
                    count += 1
        for i in range(count):
            if waiting_depth[i] < depths[waiting[i, 1], waiting[i, 2]]:
                seen[waiting[i, 0]] = True
