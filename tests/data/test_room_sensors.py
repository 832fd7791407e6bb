import numpy as np
import pytest

from sparse_cmr3d.cli import sample
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.data.rooms.catalog.meshes import Library
from sparse_cmr3d.data.rooms.catalog.parts import BOTTOM, FRONT, SHELL, TOP, Pose, Rng, Shape
from sparse_cmr3d.data.rooms.layout.room import Room, Space
from sparse_cmr3d.data.rooms.sensor.capture import capture
from sparse_cmr3d.io.read import read_scan


def hall(seed, *placed):
    """A floor and a ceiling 8 m across, whose scanner can only stand in the middle."""
    room = Room(Rng(seed), Library(), clutter=0)
    room.spaces.append(Space(room, Pose(0, 0), 0.1, 0.1))
    for z, face in ((-0.01, TOP), (3, BOTTOM)):
        room.put(Shape(None, 8, 8, 0.01).slab(z, 0.01, kind=SHELL, faces=face), Pose(0, 0))
    for shape, pose in placed:
        room.put(shape, pose)
    return room


def panel(side):
    return Shape("picture", side, 0.01, side).slab(0, side, faces=FRONT)


@pytest.mark.parametrize("sensors", ["phone", "video", "laser", "frame", "all"])
@pytest.mark.parametrize("amount", [0, 2])
def test_every_sensor_gives_sound_and_repeatable_scenes(sensors, amount):
    rooms = Rooms("val", val_rooms=6, points=6000, sensors=sensors, damage=amount, clutter=amount)
    assert sensors in rooms.description
    scenes = list(rooms)
    np.testing.assert_array_equal(rooms[0].points, scenes[0].points)
    assert sum(len(scene.boxes) for scene in scenes) > 0
    for scene in scenes:
        assert 600 <= len(scene.points) == len(scene.colors) <= 15_000
        assert scene.points.dtype == np.float32
        assert np.abs(scene.points).max() < 30
        assert 0 <= scene.colors.min() < scene.colors.max() <= 1
        for index, box in enumerate(scene.boxes):
            size = np.ptp(scene.points[scene.instances == index], axis=0)
            np.testing.assert_allclose(size, box[3:6], atol=1e-3)


def test_a_phone_scans_more_ceiling_and_a_frame_less_of_everything():
    def measure(sensors):
        scenes = list(Rooms("val", val_rooms=20, points=6000, sensors=sensors))
        cells = [len(np.unique(np.floor(scene.points / 0.5), axis=0)) for scene in scenes]
        return np.mean([(scene.points[:, 2] > 2.3).mean() for scene in scenes]), np.mean(cells)

    ceiling, extent = measure("handheld")
    assert measure("phone")[0] > 2 * ceiling
    assert measure("frame")[1] < extent / 2


def test_a_laser_thins_with_range_and_is_blind_beneath_itself():
    points = np.vstack([capture(hall(seed), "laser", 10_000, False, 0).points for seed in range(5)])
    carrier = np.minimum(np.abs(points[:, 2]), np.abs(points[:, 2] - 3)) > 1e-3
    assert 0 < np.hypot(*points[carrier, :2].T).max() < 2 and points[carrier, 2].max() < 1.7
    radii = np.hypot(*points[~carrier & (points[:, 2] < 1), :2].T)
    counts, edges = np.histogram(radii, (0, 0.15, 1.7, 2.2, 3.4, 3.9))
    density = counts / np.diff(edges**2)
    assert density[0] == 0
    assert density[2] > 1.5 * density[4] > 0


def test_what_a_laser_barely_touches_gets_no_box():
    near, far = (panel(1), Pose(0, 2, 1)), (panel(2), Pose(0, -25, 0.5, np.pi))
    scans = [capture(hall(seed, near, far), "laser", 10_000, False, 0) for seed in range(8)]
    assert all(scan.recognisable[2] and not scan.recognisable[3] for scan in scans)
    assert max((scan.item == 3).sum() for scan in scans) >= 20


def test_a_sample_is_saved_with_its_colours(tmp_path):
    assert sample.run([str(tmp_path / "room.ply"), "data.points=2000", "--room", "3"]) == 0
    scan, scene = read_scan(tmp_path / "room.ply"), Rooms("val", points=2000)[3]
    np.testing.assert_array_equal(scan.points, scene.points)
    np.testing.assert_allclose(scan.colors, 255 * scene.colors, atol=0.501)


def test_a_sample_may_be_a_building(tmp_path):
    assert sample.run([str(tmp_path / "house.ply"), "data.points=2000", "--storeys", "2"]) == 0
    assert 4 < np.ptp(read_scan(tmp_path / "house.ply").points[:, 2]) < 9
