from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scan_support import FURNITURE, TO_UP, room, turn
from scipy.spatial.transform import Rotation

from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans import hypotheses
from sparse_cmr3d.scans.orient import UnclearFrame, find_frame
from sparse_cmr3d.scans.priors import camera_up
from sparse_cmr3d.structures.frame import parse_units
from sparse_cmr3d.structures.scan import Scan

METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
BATHROOM = np.array([[0.3, 1.7, 0.21, 0.4, 0.55, 0.42, 0], [1.3, 0.3, 0.42, 0.5, 0.5, 0.84, 0]])
BENCHES = np.array([[x, 0.3, 0.22, 1.2, 0.4, 0.45, 0] for x in (2, 6, 11)])
ROOMS = {
    "open": {},
    "closed": {"ceiling": True},
    "hall": {"size": (5, 4, 7), "ceiling": True},
    "bathroom": {"size": (1.6, 2.1, 2.4), "furniture": BATHROOM, "density": 500},
    "corridor": {"size": (14, 1.6, 2.6), "furniture": BENCHES, "density": 100},
    "empty": {"furniture": FURNITURE[:0]},
}


@cache
def simulated(index):
    return Rooms("val", points=15_000)[index].points.astype(float)


def frame_of(points, **flags):
    return find_frame(Scan.of(points), **flags)


def sphere(count=3000):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


@pytest.mark.parametrize("kind", ROOMS)
@pytest.mark.parametrize(("up", "units"), [("z", "m"), ("y", "m"), ("z", "mm")])
def test_up_units_and_floor_are_found(kind, up, units):
    frame = frame_of((room(**ROOMS[kind]) + np.array([7, -3, 40])) @ TO_UP[up].T / METRES[units])
    assert (frame.up, frame.units, frame.turn, frame.vertical) == (up, units, 0, None)
    assert frame.origin @ TO_UP[up][:, 2] * METRES[units] == pytest.approx(40, abs=0.005)


def test_nearly_all_simulated_rooms_are_read_right_however_they_are_saved():
    rng, right = np.random.default_rng(0), 0
    for index in range(12):
        up, units, degrees = rng.choice([*TO_UP]), rng.choice([*METRES]), rng.uniform(10, 35)
        with suppress(UnclearFrame):
            frame = frame_of(simulated(index) @ (TO_UP[up] @ turn(degrees)).T / METRES[units])
            right += frame.up == up and frame.scale == pytest.approx(METRES[units], rel=0.25)
    assert right >= 10


@pytest.mark.parametrize("units", [None, "free"])
def test_a_scan_with_no_true_scale_gets_an_estimate_and_says_so(units):
    errors = []
    for index, scale in enumerate([0.13, 2.2, 3.9, 7.0, 0.004]):
        frame = frame_of(simulated(index) / scale, units=units)
        assert frame.up == "z" and frame.to_dict()["scale_estimated"]
        assert f"at {frame.scale:.4g} m to a unit (estimated)" in str(frame)
        errors.append(abs(np.log(frame.scale / scale)))
    assert np.median(errors) < 0.08 and max(errors) < 0.25


def test_free_leaves_metres_for_a_scale_that_is_only_a_little_off():
    scales = [frame_of(simulated(index) / 1.25, units="free").scale for index in range(5)]
    assert np.median(scales) == pytest.approx(1.25, rel=0.08)


def test_a_number_is_metres_to_a_unit():
    frame = frame_of(room() / 0.27, units=parse_units("0.27"))
    assert frame.to_dict() == {"up": "z", "units": 0.27}
    assert str(frame).startswith("z up, at 0.27 m to a unit, floor")


@pytest.mark.parametrize("units", ["km", 0, -1.0, float("nan"), float("inf"), True, [1]])
def test_what_is_no_unit_is_refused(units):
    with pytest.raises(InputError, match="units is"):
        frame_of(room(), units=units)
    with pytest.raises(InputError, match="units is"):
        parse_units(str(units))


def test_what_a_file_declares_settles_doubt_and_yields_to_plain_evidence():
    closed = room(furniture=FURNITURE[:0], ceiling=True) @ TO_UP["-x"].T / 0.3048
    frame = find_frame(replace(Scan.of(closed), up="-x", scale=(0.3048,) * 3))
    assert (frame.up, frame.units) == ("-x", "ft")
    frame = find_frame(replace(Scan.of(1000 * simulated(0)), up="y", scale=(1.0,) * 3))
    assert (frame.up, frame.units) == ("z", "mm")


@pytest.mark.parametrize("units", [None, "m"])
def test_a_file_in_metres_across_and_feet_up_gets_boxes_in_its_own_coordinates(units):
    scales = (1, 1, 0.3048)
    frame = find_frame(replace(Scan.of(room() / scales + 100), up="z", scale=scales), units=units)
    assert "in m, heights in ft, floor at z = 100.00" in str(frame)
    table = np.array([[101.6, 101.3, 100 + 0.375 / 0.3048, 1.6, 0.8, 0.75 / 0.3048, 0]])
    in_metres = frame.boxes_to_model(table)
    np.testing.assert_allclose(in_metres[0, 2:], FURNITURE[0, 2:], atol=0.002)
    np.testing.assert_allclose(frame.boxes_to_file(in_metres), table)


@pytest.mark.parametrize(("degrees", "found"), [(35, 35), (-20, -20), (100, 10), (2, 0)])
def test_the_walls_are_found(degrees, found):
    assert np.degrees(frame_of(room() @ turn(degrees).T).turn) == pytest.approx(found, abs=0.3)


@pytest.mark.parametrize("flags", [{}, {"up": "z", "units": "m"}])
@pytest.mark.parametrize("angles", [(12, -5), (30, 0)])
def test_a_tilted_scan_is_levelled(angles, flags):
    tilt = Rotation.from_euler("xy", angles, degrees=True).as_matrix()
    frame = frame_of(room() @ tilt.T, **flags)
    np.testing.assert_allclose(frame.vertical, tilt[:, 2], atol=0.005)
    assert f"tilted by {np.degrees(np.arccos(tilt[2, 2])):.0f} degrees" in str(frame)


def test_a_small_tilt_is_levelled_only_where_it_lifts_a_whole_floor():
    tilt = Rotation.from_euler("y", 2, degrees=True).as_matrix()
    steps = [np.array([5.2 * k, 0, 0]) for k in range(6)]
    assert frame_of(room() @ tilt.T).vertical is None
    assert frame_of(np.vstack([room() @ tilt.T + step for step in steps])).vertical is None
    floor = np.vstack([room() + step for step in steps]) @ tilt.T
    np.testing.assert_allclose(frame_of(floor).vertical, tilt[:, 2], atol=0.002)


def test_a_depth_frame_in_the_cameras_axes_is_stood_up():
    # The camera is held at 1.4 m and looks down by 25 degrees; it has x right, y down, z ahead.
    to_camera = TO_UP["-y"] @ Rotation.from_euler("x", 25, degrees=True).as_matrix() @ turn(20)
    points = (room(density=2500) - np.array([1.5, 0.1, 1.4])) @ to_camera.T
    points = points[(np.abs(points[:, :2]) < points[:, 2:] * [0.55, 0.45]).all(1)]
    points = points[points[:, 2].argsort()]
    pixels = (points[:, :2] / points[:, 2:] * 40).round()
    points = points[np.unique(pixels, axis=0, return_index=True)[1]]
    assert camera_up(points).tolist() == [0, -1, 0]
    frame = frame_of(points)
    assert (frame.up, frame.units) == ("-y", "m")
    np.testing.assert_allclose(frame.vertical, to_camera[:, 2], atol=0.02)


@pytest.mark.parametrize("shift", [(-2.5, -2, -9), (-2, -2, 7), (6, 5, -11)])
def test_a_room_away_from_the_origin_is_no_depth_frame(shift):
    assert camera_up(room((5, 4, 1.8)) + np.array(shift)) is None


def test_a_pitched_roof_does_not_lay_the_room_on_its_side():
    x, y = np.random.default_rng(0).random((2, 15_000)) * [[5], [4]]
    frame = frame_of(np.vstack([room(), np.c_[x, y, 5 - np.abs(x - 2.5)]]))
    assert (frame.up, frame.units, frame.vertical) == ("z", "m", None)


def test_storeys_stand_on_the_lowest_floor():
    frame = frame_of(np.vstack([room(ceiling=True) + np.array([0, 0, 2.8 * n]) for n in range(3)]))
    assert (frame.up, frame.units) == ("z", "m")
    assert frame.origin[2] == pytest.approx(0, abs=0.01)


def test_a_wide_low_scan_is_read_with_no_flag():
    low = simulated(1)[simulated(1)[:, 2] < 1.5]
    step = np.ptp(low, axis=0) + 0.3
    frame = frame_of(np.vstack([low + step * (i, j, 0) for i in range(6) for j in range(4)]))
    assert (frame.up, frame.units, frame.vertical) == ("z", "m", None)


def test_a_floor_that_was_not_scanned_is_estimated_from_the_furniture():
    cut = [simulated(index)[simulated(index)[:, 2] > 0.25] for index in range(8)]
    assert np.median([abs(frame_of(points).origin[2]) for points in cut]) < 0.17  # not 0.25


def test_a_usual_scan_takes_one_view_and_given_flags_take_none(monkeypatch):
    views, judge = [], hypotheses.judge
    monkeypatch.setattr(hypotheses, "judge", lambda view: views.append(view) or judge(view))
    frame_of(room(), up="z", units="m")
    assert not views
    frame_of(room())
    assert len(views) == 1


def test_map_coordinates_that_float32_has_rounded_are_refused():
    with pytest.raises(InputError, match=r"float32 .* steps of 0\.5"):
        frame_of((room() + np.array([5e5, 5e6, 300])).astype(np.float32), up="z", units="m")
    in_millimetres = (1000 * room() + 5e6).astype(np.float32)
    assert frame_of(in_millimetres).units == "mm"


def test_an_ambiguous_scan_names_its_readings_and_the_flag_that_settles_them():
    # One half of this stands on the other's ceiling: it is the same either way up.
    both = np.vstack([room(), room() * [1, -1, -1] + [0, -0.3, 2.5]]) @ TO_UP["x"].T
    with pytest.raises(UnclearFrame, match=r"could be -?x up, in m .* or -?x up.*give --up$"):
        frame_of(both)
    assert frame_of(both, up="-x").up == "-x"


@pytest.mark.parametrize("size", [0.1, 2, 3000])
def test_a_sphere_and_a_cube_of_noise_need_both_flags(size):
    for points in sphere() * size, np.random.default_rng(0).random((10_000, 3)) * size:
        with pytest.raises(
            InputError, match=r"points .* building; if it is one, give --up and --u"
        ):
            frame_of(points)
        frame = frame_of(points, up="y", units="ft")
        assert (frame.up, frame.units, frame.vertical) == ("y", "ft", None)


@pytest.mark.parametrize("shape", [(0, 0, 0), (5, 0, 0), (5, 4, 0)])
def test_no_flag_is_advised_for_a_point_a_line_or_a_plane(shape):
    points = np.random.default_rng(0).random((3000, 3)) * shape
    with pytest.raises(UnclearFrame) as error:
        frame_of(points)
    assert "--" not in str(error.value)
    assert np.isfinite(frame_of(points, up="z", units="m").origin).all()


def test_a_refusal_under_given_units_points_to_them():
    with pytest.raises(UnclearFrame, match=r"in mm it does not look like .* check --units"):
        frame_of(room(), units="mm")
