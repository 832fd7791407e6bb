import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from scan_support import FURNITURE, TO_UP, room, turn
from scipy.spatial import KDTree
from triton_support import DEVICE

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.reading import Reader
from sparse_cmr3d.scans import cloud, device
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.scans.voxels import VoxelSums, voxel_means
from sparse_cmr3d.structures import scan
from sparse_cmr3d.structures.scan import Scan

CORNERS = np.array([[x, y, z] for x in (0, 1) for y in (0, 1) for z in (0, 1)], float)
SIDES = [(0, 1, 3, 2), (4, 5, 7, 6), (0, 1, 5, 4), (2, 3, 7, 6), (0, 2, 6, 4), (1, 3, 7, 5)]
FACES = np.array([face for a, b, c, d in SIDES for face in ((a, b, c), (a, c, d))])


def brute_means(rows, size):
    """In the order of the voxels' coordinates."""
    cells = np.floor(rows[:, :3].astype(np.float32) * np.float32(1 / size))
    _, first, voxel = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    return np.stack([np.bincount(voxel, c) for c in rows.T], 1) / np.bincount(voxel)[:, None], first


def in_file(levelled):
    return levelled.frame.to_file(levelled.points)


def share_matched(points, others, distance):
    return np.mean(KDTree(others).query(points)[0] < distance)


def sheet(corner, u, v, count):
    return corner + np.random.default_rng(0).random((count, 2)) @ np.array([u, v], float)


def test_voxel_means_are_those_of_brute_force_in_one_part_or_in_many():
    rows = np.random.default_rng(0).normal(0, 0.3, (5000, 5)).astype(np.float32)
    expected, first = brute_means(rows, 0.1)
    means, found_first = voxel_means(rows, 0.1)
    np.testing.assert_array_equal(found_first, np.sort(first))
    np.testing.assert_allclose(means, expected[first.argsort()], atol=1e-6)
    sums = VoxelSums(0.1, 5)
    for part in np.split(rows, [0, 3, 40, 700]):
        sums.add(part)
    np.testing.assert_array_equal(sums.means(), means)
    np.testing.assert_allclose(sums.means()[sums.keys.argsort()], expected, atol=1e-6)


def test_the_points_are_the_voxel_means_in_the_models_frame(monkeypatch):
    monkeypatch.setattr(scan, "CHUNK", 3000)
    points = room(density=900) @ (TO_UP["y"] @ turn(20)).T * 100
    colors = np.random.default_rng(0).integers(0, 256, points.shape).astype(np.uint8)
    source, shares = Scan.of(points, colors), []
    levelled = prepare(source, voxel=0.04, progress=shares.append)
    expected, first = brute_means(np.c_[levelled.frame.to_model(points), colors / 255], 0.04)
    found = np.c_[levelled.points, levelled.colors]
    np.testing.assert_allclose(found, expected[first.argsort()], atol=1e-5)
    assert levelled.scan is source
    assert len(shares) > 5 and sum(shares) == pytest.approx(1)


@pytest.mark.parametrize("degrees", [0, 25])
def test_small_changes_and_a_mirror_hardly_move_the_frame(degrees):
    rng, points = np.random.default_rng(0), room(density=700) @ turn(degrees).T
    points += rng.normal(0, 0.006, points.shape)
    expected = prepare(points, voxel=0.04).frame.to_model(points)

    def moved(copy, mirror=1):
        found = prepare(copy * mirror, voxel=0.04).frame.to_model(points * mirror)
        return np.abs(found * mirror - expected).max()

    assert moved(rng.permutation(points)) < 1e-6
    assert moved(points, np.array([-1, 1, 1])) < 1e-5
    assert moved(points + rng.normal(0, 1e-4, points.shape)) < 5e-4
    assert moved(points[rng.random(len(points)) > 0.05]) < (3e-3 if degrees else 1e-3)


def test_a_copy_in_another_order_or_frame_keeps_the_same_points():
    points = room()
    expected = prepare(points).points
    for copy in points[points[:, 0].argsort()], points @ TO_UP["y"].T * 1000 + 5e6:
        np.testing.assert_allclose(prepare(copy).points, expected, atol=1e-4)


def test_strays_move_neither_the_floor_nor_the_units():
    rng = np.random.default_rng(0)
    below = rng.uniform([0, 0, -1.5], [5, 4, -0.3], (300, 3))
    far = np.vstack([rng.normal(0, 30, (100, 3)), [1e4, 0, 0], [0, 0, -1e20]])
    levelled = prepare(np.vstack([room(), below, far]))
    assert (levelled.frame.up, levelled.frame.units) == ("z", "m")
    assert levelled.frame.origin[2] == pytest.approx(0, abs=0.02)
    assert np.abs(levelled.points).max() < 5 and levelled.points[:, 2].min() > -0.3


@pytest.mark.parametrize("density", [10, 150])
@pytest.mark.parametrize("ground", [-0.3, -3.5])
def test_the_street_is_left_out_and_the_room_next_door_is_not(density, ground):
    rooms = np.vstack([room(), room() + np.array([0, 7, 0])])
    street = sheet((8, -2, ground), (12, 0, 0), (0, 12, 0), 144 * density)
    tree = np.random.default_rng(0).normal(0, 0.8, (60 * density, 3)) + np.array([14, 0, 2])
    levelled = prepare(np.vstack([rooms, street, tree]), voxel=0.04)
    assert str(levelled.frame).startswith("z up, in m, floor at z = 0.00")
    assert in_file(levelled)[:, 0].max() < 6
    assert share_matched(rooms, in_file(levelled), 0.07) == 1


def test_a_reflection_under_the_floor_is_left_out():
    levelled = prepare(np.vstack([room(), room(ceiling=True)[::2] * [1, 1, -1]]), voxel=0.04)
    assert levelled.frame.origin[2] == pytest.approx(0, abs=0.01)
    assert levelled.points[:, 2].min() > -0.3


def test_a_sparser_room_survives_the_thinning_of_a_huge_scan(monkeypatch):
    monkeypatch.setattr(cloud, "MOST_POINTS", 30_000)
    sparse = room(density=120) + np.array([5.2, 0, 0])
    levelled = prepare(np.vstack([room(density=4000), sparse]), voxel=0.04)
    assert share_matched(sparse, in_file(levelled), 0.07) == 1


@pytest.mark.parametrize("share", [0.3, 3])
def test_rows_of_zeros_beside_map_coordinates_change_nothing(share):
    points = room() + np.array([5e5, 5e6, 300])
    padded = np.vstack([points, np.zeros((int(share * len(points)), 3))])
    levelled, expected = prepare(padded), prepare(points)
    assert levelled.read == len(padded)
    np.testing.assert_allclose(levelled.points, expected.points, atol=1e-5)


@pytest.mark.parametrize("voxel", [None, 0.04])
@pytest.mark.parametrize("count", [1, 12, 40, 3000])
@pytest.mark.parametrize("shape", [(0, 0, 0), (5, 0, 0), (5, 4, 0), (1e-3, 1e-3, 1e-3), (5e3,) * 3])
def test_anything_is_prepared_as_told(shape, count, voxel):
    points = np.random.default_rng(0).random((count, 3)) * shape
    assert np.isfinite(prepare(points, "z", "m", voxel).points).all()


@pytest.mark.parametrize("voxel", [0.04, None])
@pytest.mark.parametrize("colored", [False, True])
def test_a_device_levels_as_the_host_does(monkeypatch, voxel, colored):
    monkeypatch.setattr(scan, "CHUNK", 20_000)
    rng, first = np.random.default_rng(0), room(density=400)
    rooms = np.vstack([first, first + np.array([9, 9, 0]), [[12, 0, 1], [0, 0, -900]]])
    points = np.vstack([rooms @ turn(20).T + [5e5, 4e6, 30], np.zeros((50, 3))])
    rows = np.c_[points, rng.integers(256, size=(len(points), 3 * colored))]
    host, sent = (prepare(rows, "z", "m", voxel, device=d) for d in (None, str(DEVICE)))
    assert not share_matched(points[-52:], in_file(sent), 1)
    np.testing.assert_allclose(sent.points, host.points, atol=1e-5)
    assert sent.colors is host.colors or np.allclose(sent.colors, host.colors, atol=1e-5)


def test_a_full_device_fails_that_scan_alone(monkeypatch):
    monkeypatch.setattr(device, "sum_by_voxel", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(InputError, match="the array: out of memory"):
        Reader(0.04, "z", "m", device=str(DEVICE))(room())


def test_a_mesh_of_large_triangles_is_sampled_evenly():
    points = in_file(prepare(Scan.of(CORNERS * [1, 2, 4] + 10, faces=FACES), "z", "m", 0.04)) - 10
    on_face = np.isclose(np.abs(points - [0.5, 1, 2]), [0.5, 1, 2], atol=0.01)
    np.testing.assert_allclose(on_face.sum(0), np.array([16, 8, 4]) / 0.04**2, rtol=0.06)
    counts = np.histogram2d(*points[on_face[:, 0], 1:].T, 4, [[0, 2], [0, 4]])[0]
    np.testing.assert_allclose(counts, 625, rtol=0.15)


@pytest.mark.parametrize("height", [3, 2000])
def test_a_mesh_two_kilometres_wide_is_refused(height):
    with pytest.raises(InputError, match=r"in m, its faces cover .* the limit is 50,000"):
        prepare(Scan.of(CORNERS * [2000, 2000, height], faces=FACES))


def test_a_sparse_scan_is_filled_on_its_surfaces():
    sparse = room(furniture=FURNITURE[:0], density=70)
    levelled = prepare(np.c_[sparse, sparse / [6, 5, 3] + 0.05], "z", "m")
    points = in_file(levelled)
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
    distance = np.linalg.norm(in_file(levelled) - [3.5, 3, 0], axis=1)
    assert np.mean(distance < 0.5) < 2 * near.mean()  # it was 50 times


def test_a_room_is_prepared_without_torch_or_scipys_trees(tmp_path):
    np.save(tmp_path / "room.npy", room())
    code = (
        "import sys; from sparse_cmr3d.scans.level import prepare;"
        "prepare(sys.argv[1], voxel=0.04);"
        "print({'torch', 'scipy.spatial', 'scipy.ndimage'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "room.npy"]
    assert subprocess.check_output(command, text=True).strip() == "set()"
