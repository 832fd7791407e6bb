"""What a person sees who walks round a room with a depth camera."""

import math

import numpy as np

from sparse_cmr3d.data.rooms.catalog.parts import SHELL, Pose
from sparse_cmr3d.data.rooms.layout.room import Room, Space
from sparse_cmr3d.data.rooms.sensor.sensors import Camera
from sparse_cmr3d.data.rooms.sensor.surfaces import LOWEST_CAMERA, Patches
from sparse_cmr3d.ops.cpu.jit import kernel

# A view is a short sweep of the camera from one spot, so it is wider than a single frame.
VIEW = np.dtype([(name, np.float32) for name in ("x", "y", "z", "yaw", "pitch", "rise", "reach")])
HALF_WIDTH = 1.15  # the tangent of half a view's width; a view's "rise" is that of half its height
NEAREST = 0.35
GRAZING = 0.2  # the cosine of the most slanted surface that returns a depth
FAR = np.float32(1e9)
RUN = 32  # patches that are culled together


def walk(room: Room, camera: Camera, damage: float) -> np.ndarray:
    """(V,) `VIEW` records: a look at each wall, at the furniture, and here and there."""
    rng = room.rng
    pitch, reach, rise = rng(*camera.pitch), rng(*camera.reach), rng(0.42, 0.9)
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
    # Run by run and field by field, so that a run is projected with vector instructions.
    padded = np.pad(geometry, ((0, -len(geometry) % RUN), (0, 1)), "edge")
    padded[: len(geometry), 7] = (parts["kind"] == SHELL)[patches.part]  # blocks from behind too
    padded[len(geometry) :, 6] = 0
    runs = padded.reshape(-1, RUN, 8).transpose(0, 2, 1).copy()
    spheres, seen = np.empty((len(runs), 4), np.float32), np.zeros(len(padded), np.bool_)
    _bound(runs, spheres)
    side = 2 * math.ceil(focal * HALF_WIDTH) + 2
    depths, projected = np.empty((side, side), np.float32), np.empty((5, RUN), np.float32)
    waiting = np.empty((len(padded) + 1, 2), np.int32), np.empty(len(padded) + 1, np.float32)
    lens = np.array([focal, side / 2, grazing, half_width], np.float32)
    _look(runs, spheres, views, lens, depths, projected, *waiting, seen)
    rows = np.flatnonzero(seen)
    return Patches(geometry.take(rows, 0), patches.part[rows])


@kernel(fastmath=True)
def _bound(runs: np.ndarray, spheres: np.ndarray) -> None:
    """A sphere round each run of patches."""
    for run in range(len(spheres)):
        squared = 0.0
        for axis in range(3):
            low = high = runs[run, axis, 0]
            for k in range(RUN):
                low, high = min(low, runs[run, axis, k]), max(high, runs[run, axis, k])
            spheres[run, axis] = (low + high) / 2
            squared += (high - low) * (high - low)
        spheres[run, 3] = math.sqrt(squared) / 2


@kernel(fastmath=True)
def _look(
    runs: np.ndarray,
    spheres: np.ndarray,
    views: np.ndarray,
    lens: np.ndarray,
    depths: np.ndarray,
    projected: np.ndarray,
    waiting: np.ndarray,
    waiting_depth: np.ndarray,
    seen: np.ndarray,
) -> None:
    """For each view, draw the patches into a depth buffer, then mark those at its front."""
    focal, middle, grazing, half_width = lens[0], lens[1], lens[2], lens[3]
    side, pixels, zero = len(depths), depths.ravel(), np.float32(0)
    for index in range(len(views)):
        view = views[index]
        eye_x, eye_y, eye_z, rise, reach = view.x, view.y, view.z, view.rise, view.reach
        cos, sin = math.cos(view.yaw), math.sin(view.yaw)
        level, lift = math.cos(view.pitch), math.sin(view.pitch)
        depths.fill(FAR)
        count = 0
        for run in range(len(spheres)):
            x, y, z = spheres[run, 0] - eye_x, spheres[run, 1] - eye_y, spheres[run, 2] - eye_z
            ahead, radius = x * cos + y * sin, spheres[run, 3]
            depth = ahead * level + z * lift
            if (
                depth - radius > reach
                or abs(x * sin - y * cos) > depth * half_width + 1.53 * radius
                or abs(z * level - ahead * lift) > depth * rise + 1.45 * radius
            ):
                continue
            for k in range(RUN):
                x, y, z = runs[run, 0, k] - eye_x, runs[run, 1, k] - eye_y, runs[run, 2, k] - eye_z
                facing = -(x * runs[run, 3, k] + y * runs[run, 4, k] + z * runs[run, 5, k])
                ahead, size = x * cos + y * sin, runs[run, 6, k]
                depth, distance = ahead * level + z * lift, math.sqrt(x * x + y * y + z * z)
                right, up = x * sin - y * cos, z * level - ahead * lift
                drawn = (size > 0) & ((facing >= 0) | (runs[run, 7, k] > 0)) & (depth > 0.1)
                drawn &= (abs(right) <= depth * half_width) & (abs(up) <= depth * rise)
                measured = (distance > NEAREST) & (distance < reach) & (facing > grazing * distance)
                scale = focal / depth
                # A slanted surface's own patches stand in front of each other by this much.
                slack = np.float32(0.8) * max(size, depth / focal) * distance / facing
                projected[0, k] = depth if drawn else zero
                projected[1, k], projected[2, k] = middle + right * scale, middle + up * scale
                projected[3, k] = max(np.float32(0.8) * size * scale - np.float32(0.5), zero)
                projected[4, k] = depth - slack if measured else FAR
            for k in range(RUN):
                depth, u, v, half = (
                    projected[0, k],
                    projected[1, k],
                    projected[2, k],
                    projected[3, k],
                )
                if depth == 0:
                    continue
                left, right = max(int(u - half), 0), min(int(u + half), side - 1)
                low, high = max(int(v - half), 0), min(int(v + half), side - 1)
                if half < 0.5:  # most cover two pixels each way at most: that needs no loop
                    for at in (
                        low * side + left,
                        low * side + right,
                        high * side + left,
                        high * side + right,
                    ):
                        pixels[np.uint64(at)] = min(pixels[np.uint64(at)], depth)
                else:
                    for j in range(low, high + 1):
                        for at in range(j * side + left, j * side + right + 1):
                            pixels[np.uint64(at)] = min(pixels[np.uint64(at)], depth)
                waiting[count, 0], waiting[count, 1] = run * RUN + k, int(v) * side + int(u)
                waiting_depth[count] = projected[4, k]
                count += not seen[run * RUN + k]
        for i in range(count):
            seen[waiting[i, 0]] = waiting_depth[i] < pixels[waiting[i, 1]]
