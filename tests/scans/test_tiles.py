import numpy as np
import pytest
from building_support import boxes_at, room, scan

from sparse_cmr3d.scans.tiles import cut, within
from sparse_cmr3d.structures.boxes import turned

HALL = scan(room(0, 0, 19.5, 13.5, ceiling=False))


@pytest.mark.parametrize("voxel", [None, 0.04])
def test_a_room_is_one_tile_and_is_not_moved(voxel):
    points = scan(room())
    (tile,) = cut(points, voxel)
    np.testing.assert_array_equal(tile.local(points), points)


def test_what_is_far_above_or_under_the_floor_is_left_out():
    points = scan(room(height=7), [(1, 1, -1)] * 20)
    for height in 3.5, 6:
        heights = cut(points, height=height)[0].local(points)[:, 2]
        assert (heights.min(), heights.max()) == pytest.approx((0, height), abs=0.03)


@pytest.mark.parametrize(("voxel", "count", "side"), [(None, 15, 7.4), (0.04, 4, 11.9)])
def test_tiles_cover_a_floor_and_their_cores_share_it_out(voxel, count, side):
    tiles = cut(HALL, voxel)
    assert len(tiles) == count
    assert max(np.ptp(HALL[tile.rows], axis=0).max() for tile in tiles) < side
    assert (sum(within(HALL, tile.core) for tile in tiles) == 1).all()
    for tile in tiles:
        np.testing.assert_array_equal(tile.rows, np.flatnonzero(within(HALL, tile.bounds)))


def test_offsets_keep_the_voxel_grid_and_noise_does_not_move_them():
    points = scan(HALL, HALL + np.array([0, 0, 3.01]))
    noise = np.random.default_rng(0).normal(0, 1e-3, points.shape)
    first, second = (np.array([t.offset for t in cut(p, 0.04)]) for p in (points, points + noise))
    np.testing.assert_array_equal(first, second)
    steps = first / (0.64, 0.64, 0.04)
    np.testing.assert_allclose(steps, steps.round(), atol=1e-3)


def test_each_level_of_each_storey_stands_on_its_own_floor():
    floors = [(0, 0), (5.15, 0.9), (0, 2.9), (5.15, 3.8)]
    points = scan(*(room(x, 0, x + 5, 4, floor=z) for x, z in floors))
    tiles = cut(points, 0.04)
    assert [tile.offset[2] for tile in tiles] == pytest.approx([z for _, z in floors], abs=0.04)
    for tile in tiles:
        heights = tile.local(points)[:, 2]
        assert np.mean(np.abs(heights) < 0.05) > 0.15  # its floor
        assert np.mean(np.abs(heights - 2.6) < 0.05) > 0.15  # its ceiling
        assert np.mean((heights < -0.05) | (heights > 2.65)) < 0.06  # the wall that it shares

    boxes = boxes_at(*((x + 2.5, 2, z + 0.4) for x, z in floors))
    np.testing.assert_array_equal([within(boxes, tile.bounds) for tile in tiles], np.eye(4))


@pytest.mark.parametrize("voxel", [None, 0.04])
def test_a_tile_is_turned_to_its_wing(voxel):
    wing = turned(room(ceiling=False), np.radians(25)) + np.array([12, 0, 0])
    points = scan(room(), wing)
    straight, askew = cut(points, voxel)
    assert (straight.turn, askew.turn) == pytest.approx((0, np.radians(25)), abs=0.01)
    local = askew.local(points)
    assert np.ptp(local, axis=0)[:2] == pytest.approx((5, 4), abs=0.06)
    back = askew.to_scan(boxes_at(*local[:50]))
    np.testing.assert_allclose(back[:, :3], points[askew.rows[:50]], atol=1e-5)
    assert back[:, 6] == pytest.approx(askew.turn)


def test_tiles_are_smaller_where_wings_meet():
    wing = [room(x, 0, x + 4, 4, ceiling=False) for x in range(0, 16, 4)]
    points = scan(*wing, turned(scan(*wing), np.radians(150)) + np.array([2, 3, 0]))
    tiles = cut(points, 0.04)
    assert (sum(within(points, tile.core) for tile in tiles) == 1).all()
    for spot, degrees in ((4, 2, 1), 0), ((14, 2, 1), 0), ((-3, 3.5, 1), -30), ((-11, 8, 1), -30):
        (tile,) = (tile for tile in tiles if within(boxes_at(spot), tile.core)[0])
        assert tile.turn == pytest.approx(np.radians(degrees), abs=0.02)


def test_rooms_far_apart_are_each_one_tile():
    assert len(cut(scan(*(room() + np.array([300 * n, 90 * n, 0]) for n in range(3))))) == 3


def test_points_on_a_coarse_grid_are_not_cut_between_its_rows():
    assert len(cut(HALL.round(1))) == 15


@pytest.mark.parametrize("count", [0, 5])
def test_too_few_points_make_no_tile(count):
    assert cut(HALL[:count]) == []
