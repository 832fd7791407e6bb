import numpy as np
import pytest
from review_support import assert_fits
from scan_support import room, shell

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.review.fit import fit_at, fit_within
from sparse_cmr3d.structures.boxes import turned

NONE = np.zeros((0, 7))
TABLE = np.array([2.5, 2, 0.375, 1.6, 0.9, 0.75, 0])


def scan(*boxes):
    rng = np.random.default_rng(1)
    parts = [
        box[:3] + turned(shell(np.r_[0, 0, 0, box[3:6]], rng, 900), box[6])
        for box in np.array(boxes)
    ]
    return np.vstack([room(furniture=[], density=500, ceiling=True), *parts])


def top(box):
    return np.add(box[:3], (0, 0, box[5] / 2))


@pytest.mark.parametrize("seed", range(4))
def test_a_free_standing_object_of_any_size_and_turn(seed):
    rng = np.random.default_rng(seed)
    size, yaw = rng.uniform((0.8, 0.3, 0.14), (1.6, 0.7, 1.8)), rng.uniform(0.2, 1.3)
    box = np.r_[2.5, 2, size[2] / 2, size, yaw]
    assert_fits(fit_at(scan(box), top(box), 0, NONE), box)


def test_a_wardrobe_is_parted_from_its_wall_and_faces_the_room():
    wardrobe = [4.7, 2, 1, 0.6, 1.2, 2, 0]
    box = fit_at(scan(wardrobe), np.array([4.4, 2, 1]), 0, NONE)
    assert_fits(box, wardrobe, 0.08)
    assert np.cos(box[6]) == pytest.approx(-1)


def test_a_thing_is_parted_from_the_table_that_it_stands_on():
    printer = [2.4, 2, 0.9, 0.45, 0.35, 0.3, 0]
    assert_fits(fit_at(scan(TABLE, printer), top(printer), 0, NONE), printer)


def test_things_that_touch_are_parted_by_a_label_a_hint_or_an_area():
    crate = np.array([3.55, 2, 0.3, 0.5, 0.5, 0.6, 0])
    points = scan(TABLE, crate)
    assert fit_at(points, top(crate), 0, NONE)[3:5].max() > 2
    assert_fits(fit_at(points, top(crate), 0, TABLE[None]), crate)
    hint = crate + np.array([0.1, 0, 0, 0.1, 0.1, 0, 0])
    assert_fits(fit_at(points, top(crate), 0, NONE, hint), crate)
    assert_fits(fit_within(points, np.array([[3.32, 1.5, 2.2], [4.2, 2.6, 2.2]]), 0, NONE), crate)


def test_a_wall_gives_a_small_box_and_the_floor_none():
    points = scan(TABLE)
    assert fit_at(points, np.array([2.5, 4, 1.5]), 0, NONE)[3:6].max() < 0.75
    with pytest.raises(InputError, match="That is the floor"):
        fit_at(points, np.array([1, 1, 0.01]), 0, NONE)
    with pytest.raises(InputError, match="nothing above the floor"):
        fit_within(points, np.array([[0.5, 0.5, 2.2], [1, 1, 2.2]]), 0, NONE)


def test_a_lone_point_gets_a_box_with_a_size():
    point = np.array([0, 0, 1.5])
    assert_fits(fit_at(point[None], point, 0, NONE), [0, 0, 1.5, 0.04, 0.04, 0.04, 0], 1e-3)
