from functools import cache

import numpy as np
import pytest
from scan_support import FURNITURE, TO_UP, room, turn
from scipy.spatial.transform import Rotation

from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.scans.orient import find_frame
from sparse_cmr3d.scans.surfaces import find_surfaces, view_direction
from sparse_cmr3d.structures import scan
from sparse_cmr3d.structures.scan import Scan

METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
BATHROOM = np.array([[0.3, 1.7, 0.21, 0.4, 0.55, 0.42, 0], [1.3, 0.3, 0.42, 0.5, 0.5, 0.84, 0]])
BENCHES = np.array([[x, 0.3, 0.22, 1.2, 0.4, 0.45, 0] for x in (2, 6, 11)])
ROOMS = {
    "open": {},
    "closed": {"ceiling": True},
    "bathroom": {"size": (1.6, 2.1, 2.4), "furniture": BATHROOM, "density": 500},
    "corridor": {"size": (14, 1.6, 2.6), "furniture": BENCHES, "density": 100},
}


@cache
def simulated(index):
    return Rooms("val", points=8000)[index].points.astype(float)


def frame_of(points, **flags):
    return find_frame(Scan.of(points), **flags)


@pytest.mark.parametrize("kind", ROOMS)
@pytest.mark.parametrize(("up", "units"), list(zip(TO_UP, [*METRES, "m"], strict=True)))
def test_up_units_and_floor_are_found(kind, up, units):
    frame = frame_of((room(**ROOMS[kind]) + np.array([7, -3, 40])) @ TO_UP[up].T / METRES[units])
    assert (frame.up, frame.units, frame.turn, frame.vertical) == (up, units, 0, None)
    assert frame.origin @ TO_UP[up][:, 2] * METRES[units] == pytest.approx(40, abs=0.02)


def test_simulated_rooms_saved_any_way_are_never_misread():
    rng, refused = np.random.default_rng(0), 0
    for index in range(12):
        up, units, degrees = rng.choice([*TO_UP]), rng.choice([*METRES]), rng.uniform(10, 35)
        try:
            frame = frame_of(simulated(index) @ (TO_UP[up] @ turn(degrees)).T / METRES[units])
        except InputError:
            refused += 1
        else:
            assert (frame.up, frame.units) == (up, units)
    assert refused <= 1


@pytest.mark.parametrize(("degrees", "found"), [(35, 35), (-20, -20), (100, 10), (2, 0)])
def test_the_walls_are_found(degrees, found):
    assert np.degrees(frame_of(room() @ turn(degrees).T).turn) == pytest.approx(found, abs=0.3)


def test_a_tilted_scan_is_levelled():
    tilt = Rotation.from_euler("xy", [12, -5], degrees=True).as_matrix()
    frame = frame_of(room() @ tilt.T)
    np.testing.assert_allclose(frame.vertical, tilt[:, 2], atol=0.005)
    assert "tilted by 13 degrees" in str(frame)


def test_a_depth_frame_in_the_cameras_axes_is_stood_up():
    # The camera is held at 1.4 m and looks down by 25 degrees; it has x right, y down, z ahead.
    to_camera = TO_UP["-y"] @ Rotation.from_euler("x", 25, degrees=True).as_matrix() @ turn(20)
    points = (room(density=2500) - np.array([1.5, 0.1, 1.4])) @ to_camera.T
    points = points[(np.abs(points[:, :2]) < points[:, 2:] * [0.55, 0.45]).all(1)]
    points = points[points[:, 2].argsort()]
    pixels = (points[:, :2] / points[:, 2:] * 60).round()
    frame = frame_of(points[np.unique(pixels, axis=0, return_index=True)[1]])
    assert (frame.up, frame.units) == ("-y", "m")
    np.testing.assert_allclose(frame.vertical, to_camera[:, 2], atol=0.02)


@pytest.mark.parametrize("shift", [(-2.5, -2, -9), (-2, -2, 7), (6, 5, -11)])
def test_a_room_away_from_the_origin_is_no_depth_frame(shift):
    surfaces = find_surfaces(room((5, 4, 1.8)) + np.array(shift))
    assert view_direction(surfaces) is None


def test_strays_move_neither_the_floor_nor_the_units():
    rng = np.random.default_rng(0)
    below = rng.uniform([0, 0, -1.5], [5, 4, -0.3], (300, 3))
    far = np.vstack([rng.normal(0, 30, (100, 3)), [1e4, 0, 0], [0, 0, -1e20]])
    levelled = prepare(np.vstack([room(), below, far]))
    assert (levelled.frame.up, levelled.frame.units) == ("z", "m")
    assert levelled.frame.origin[2] == pytest.approx(0, abs=0.02)
    assert np.abs(levelled.points).max() < 5


@pytest.mark.parametrize("share", [0.3, 3])
def test_rows_of_zeros_beside_map_coordinates_change_nothing(share):
    points = room() + np.array([5e5, 5e6, 300])
    padded = np.vstack([points, np.zeros((int(share * len(points)), 3))])
    levelled, expected = prepare(padded), prepare(points)
    assert (levelled.read, levelled.frame) == (len(padded), expected.frame)
    np.testing.assert_array_equal(levelled.points, expected.points)


def test_map_coordinates_that_float32_has_rounded_are_refused():
    with pytest.raises(InputError, match=r"float32 .* steps of 0\.5"):
        prepare((room() + np.array([5e5, 5e6, 300])).astype(np.float32), "z", "m")
    in_millimetres = (1000 * room() + 5e6).astype(np.float32)
    assert frame_of(in_millimetres).units == "mm"


def test_an_ambiguous_scan_names_the_flag_that_settles_it():
    # With nothing in it, a closed room is the same upside down.
    empty = room(furniture=FURNITURE[:0], ceiling=True) @ TO_UP["x"].T
    with pytest.raises(InputError, match=r"could be up: give --up$"):
        frame_of(empty)
    assert frame_of(empty, up="-x").up == "-x"


def test_what_is_no_room_needs_both_flags():
    ball = np.random.default_rng(0).normal(size=(3000, 3))
    ball *= 0.1 / np.linalg.norm(ball, axis=1, keepdims=True)
    with pytest.raises(InputError, match=r"3,000 points .* a room: give --up and --units"):
        frame_of(ball)
    frame = frame_of(ball, up="y", units="ft")
    assert (frame.up, frame.units, frame.vertical) == ("y", "ft", None)


@pytest.mark.parametrize("shape", [(0, 0, 0), (5, 0, 0), (5, 4, 0)])
def test_a_point_a_line_and_a_plane_are_refused_or_prepared_as_told(shape):
    points = np.random.default_rng(0).random((2000, 3)) * shape
    with pytest.raises(InputError, match="give --up"):
        prepare(points)
    assert np.isfinite(prepare(points, "z", "m").points).all()


def test_several_storeys_are_refused():
    storeys = np.vstack([room(ceiling=True) + np.array([0, 0, 2.8 * n]) for n in range(3)])
    with pytest.raises(InputError, match="several storeys"):
        frame_of(storeys)


def test_a_copy_in_another_order_or_frame_keeps_the_same_points(monkeypatch):
    points = room()
    expected = prepare(points)
    monkeypatch.setattr(scan, "CHUNK", 3000)
    for copy, back in (
        (points[points[:, 0].argsort()], np.eye(3)),
        (points @ (TO_UP["y"] @ turn(35)).T * 1000, TO_UP["y"] @ turn(35) / 1000),
    ):
        levelled = prepare(copy)
        np.testing.assert_allclose(
            levelled.frame.to_file(levelled.points) @ back,
            expected.frame.to_file(expected.points),
            atol=1e-4,
        )


def test_a_sparse_scan_is_filled_on_its_surfaces():
    sparse = room(furniture=FURNITURE[:0], density=70)
    levelled = prepare(np.c_[sparse, sparse / [6, 5, 3] + 0.05], "z", "m")
    points = levelled.frame.to_file(levelled.points)
    assert len(points) / (20 + 45) == pytest.approx(700, rel=0.2)
    to_surface = np.abs(np.c_[points, points[:, :2] - [5, 4]]).min(1)
    assert np.mean(to_surface < 0.02) > 0.9
    np.testing.assert_allclose(levelled.colors, points / [6, 5, 3] + 0.05, atol=0.01)


@pytest.mark.parametrize("density", [5, 400])
def test_a_scan_too_sparse_to_have_surfaces_or_dense_enough_is_not_filled(density):
    points = room(density=density)
    assert len(prepare(points, "z", "m").points) <= len(points)


def test_density_is_evened_out():
    dense = room(density=4000)
    near = np.linalg.norm(dense - np.array([3.5, 3, 0]), axis=1) < 0.5
    jitter = np.random.default_rng(0).normal(0, [0.01, 0.01, 0], (100, near.sum(), 3))
    levelled = prepare(np.vstack([dense, *(dense[near] + jitter)]))
    distance = np.linalg.norm(levelled.frame.to_file(levelled.points) - [3.5, 3, 0], axis=1)
    assert np.mean(distance < 0.5) < 1.5 * near.mean()
