import math
import pickle

import numpy as np
import pytest
from scipy.spatial import KDTree

from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.data.rooms.catalog.meshes import Library
from sparse_cmr3d.data.rooms.catalog.parts import CUT, FRONT, SHELL, TOP, Pose, Rng, Shape
from sparse_cmr3d.data.rooms.layout.room import Room
from sparse_cmr3d.data.rooms.sensor.noise import NOISE
from sparse_cmr3d.data.rooms.sensor.reconstruction import reconstruct
from sparse_cmr3d.data.rooms.sensor.scanner import VIEW, visible
from sparse_cmr3d.data.rooms.sensor.sensors import CAMERAS
from sparse_cmr3d.data.rooms.sensor.surfaces import cover
from sparse_cmr3d.errors import InputError

RANDOM = np.random.default_rng(0).random(NOISE, np.float32)
# Boxes a scan in ScanNet's training set, and their median long side and height.
REAL = {
    "cabinet": (1.19, 1.06, 0.86),
    "bed": (0.26, 2.19, 1.12),
    "chair": (3.63, 0.65, 0.78),
    "sofa": (0.34, 1.93, 0.82),
    "table": (1.06, 1.10, 0.70),
    "door": (1.69, 0.95, 1.88),
    "window": (0.77, 1.32, 1.19),
    "bookshelf": (0.25, 1.04, 1.83),
    "picture": (0.55, 0.53, 0.52),
    "counter": (0.18, 2.13, 0.25),
    "desk": (0.46, 1.46, 0.83),
    "curtain": (0.24, 1.67, 1.69),
    "refrigerator": (0.15, 0.81, 1.55),
    "shower curtain": (0.10, 0.48, 1.80),
    "toilet": (0.17, 0.72, 0.77),
    "sink": (0.32, 0.56, 0.26),
    "bathtub": (0.09, 1.45, 0.50),
    "otherfurniture": (1.65, 0.52, 0.49),
}


@pytest.fixture(scope="module")
def scenes():
    return list(Rooms("train", points=8000))


def covered(*placed, count=20_000):
    room = Room(Rng(0), Library(), clutter=0)
    for shape, pose in placed:
        room.put(shape, pose)
    parts, _ = room.parts()
    return parts, cover(parts, room.library.samples, count, RANDOM)


def block(width, depth, height, **style):
    return Shape(None, width, depth, height).slab(0, height, **style)


def test_a_room_depends_on_seed_split_and_index_alone():
    first = Rooms("val", 5, 4, points=2000)[2]
    everything = pickle.loads(pickle.dumps(Rooms("all", 9, 3, points=2000)))  # as a worker gets it
    everything[0]
    again = everything[11]
    assert again.name == first.name == everything.name(11)
    for field in ("points", "boxes", "labels", "instances", "colors"):
        np.testing.assert_array_equal(getattr(again, field), getattr(first, field))
    assert not np.array_equal(Rooms("val", seed=1, points=2000)[2].points, first.points)


def test_the_splits_share_no_room():
    rooms = Rooms("all", 6, 6, points=1000)
    assert (len(rooms), len(Rooms("train", 6, 5)), len(Rooms("val", 6, 5))) == (12, 6, 5)
    assert len({scene.points.tobytes() for scene in rooms}) == 12
    assert "simulated" in rooms.description


@pytest.mark.parametrize("oriented", [False, True])
def test_a_box_is_the_extent_of_its_points(oriented):
    yaws = []
    for scene in Rooms("val", val_rooms=10, oriented=oriented, points=5000):
        assert scene.points.shape == scene.colors.shape == (5000, 3)
        assert scene.points.dtype == scene.boxes.dtype == scene.colors.dtype == np.float32
        assert 0 <= scene.colors.min() < scene.colors.max() <= 1
        assert scene.instances.max() == len(scene.boxes) - 1 == len(scene.labels) - 1
        for index, box in enumerate(scene.boxes):
            offsets = scene.points[scene.instances == index] - box[:3]
            flat = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * box[6])
            own = np.column_stack([flat.real, flat.imag, offsets[:, 2]])
            assert len(own) >= 5
            assert (np.abs(own) <= box[3:6] / 2).all()
            np.testing.assert_allclose(np.ptp(own, axis=0), box[3:6], atol=1e-3)
            yaws.append(box[6])
    assert (np.abs(np.sin(2 * np.array(yaws))) > 0.5).any() if oriented else not any(yaws)


@pytest.mark.parametrize("name", SCANNET_CLASSES)
def test_each_class_is_about_as_common_and_as_large_as_in_real_rooms(scenes, name):
    boxes = np.concatenate([s.boxes[s.labels == SCANNET_CLASSES.index(name)] for s in scenes])
    per_scan, long_side, height = REAL[name]
    assert 0.5 < len(boxes) / len(scenes) / per_scan < 2
    assert np.median(boxes[:, 3:5].max(1)) == pytest.approx(long_side, rel=0.35)
    assert np.median(boxes[:, 5]) == pytest.approx(height, rel=0.3)


def test_the_two_sets_of_classes_name_the_same_rooms():
    few, many = (Rooms("val", val_rooms=12, points=4000, classes=c) for c in ("scannet", "all"))
    assert few.classes == SCANNET_CLASSES
    assert many.classes[:17] == SCANNET_CLASSES[:17]
    assert len(set(many.classes)) == 30
    pairs = set()
    for a, b in zip(few, many, strict=True):
        np.testing.assert_array_equal(a.points, b.points)
        names = [
            np.array([*(rooms.classes[label] for label in scene.labels), ""])[scene.instances]
            for rooms, scene in ((few, a), (many, b))
        ]
        pairs |= set(zip(*names, strict=True))
    assert {("chair", "chair"), ("otherfurniture", "bin"), ("", "television")} <= pairs
    assert all(old in (new, "otherfurniture", "") for old, new in pairs)


@pytest.fixture(scope="module")
def objects():
    """For each of the 30 classes, its objects' points in their boxes' axes, and their colours."""
    rooms = Rooms("train", 200, points=8000, classes="all", oriented=True)
    found = {name: [] for name in rooms.classes}
    for scene in rooms:
        for index, (box, label) in enumerate(zip(scene.boxes, scene.labels, strict=True)):
            own = scene.instances == index
            offsets = scene.points[own] - box[:3]
            flat = (offsets[:, 0] + 1j * offsets[:, 1]) * np.exp(-1j * box[6])
            points = np.column_stack([flat.real, flat.imag, offsets[:, 2]])
            found[rooms.classes[label]].append((points, scene.colors[own] - scene.colors.mean(0)))
    return found


def test_every_class_comes_up(objects):
    assert min(map(len, objects.values())) >= 10


@pytest.mark.parametrize("name", ["chair", "sofa", "bed", "toilet"])
def test_what_has_a_back_faces_along_x(objects, name):
    backs = [p[p[:, 2] > 0.7 * p[:, 2].max(), 0].mean() for p, _ in objects[name] if len(p) > 25]
    assert np.mean(np.less(backs, 0)) > 0.75


@pytest.mark.parametrize("name", ["picture", "whiteboard", "door", "television", "radiator"])
def test_what_is_flat_is_thin_along_x(objects, name):
    assert np.mean([np.ptp(p[:, 0]) < np.ptp(p[:, 1]) for p, _ in objects[name]]) > 0.85


def test_colour_tells_classes_apart(objects):
    mean = {name: np.mean([c.mean(0) for _, c in found], 0) for name, found in objects.items()}
    assert mean["television"].max() < -0.15
    assert mean["whiteboard"].min() > 0.1
    assert mean["plant"][1] > mean["plant"][[0, 2]].max()

    def texture(name):
        """How much neighbours differ, which smooth lighting hardly changes."""
        steps = [c - c[KDTree(p).query(p, 2)[1][:, 1]] for p, c in objects[name]]
        return np.median([np.abs(step).mean() for step in steps])

    assert texture("picture") > 1.5 * max(texture("whiteboard"), texture("door"))


def test_a_third_of_the_points_lie_on_objects(scenes):
    assert np.mean([scene.instances >= 0 for scene in scenes]) == pytest.approx(0.34, abs=0.06)


def test_size_templates_do_not_need_every_room():
    sizes = Rooms("train", 10**9).mean_sizes()
    assert sizes.shape == (18, 3)
    np.testing.assert_allclose(sizes[SCANNET_CLASSES.index("chair")], (0.6, 0.6, 0.75), atol=0.12)


@pytest.mark.parametrize("amount", [0, 2])
@pytest.mark.parametrize("max_area", [10, 70])
def test_the_ends_of_every_range_give_sound_rooms(amount, max_area):
    for scene in Rooms("train", 15, points=500, clutter=amount, damage=amount, max_area=max_area):
        assert np.abs(scene.points).max() < 20
        assert np.ptp(scene.points, axis=0).min() > 0.5
        assert (scene.boxes[:, 3:6] > 0).all()


@pytest.mark.parametrize(
    "setting",
    [
        {"split": "test"},
        {"points": 10**9},
        {"points": 1000.5},
        {"train_rooms": 0},
        {"damage": -1},
        {"clutter": "much"},
        {"mesh_share": math.nan},
        {"max_area": 1},
        {"classes": "nyu40"},
        {"sensors": "sonar"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Rooms(**{"split": "train", **setting})


def test_patches_cover_a_turned_box_with_outward_normals():
    _, patches = covered((block(2, 1, 0.5), Pose(3, 0, 2, math.pi / 2)))
    points, normals, sides = np.split(patches.geometry, [3, 6], axis=1)
    assert (sides**2).sum() == pytest.approx(7, rel=1e-3)
    reach = ((points - (3, 0, 2.25)) * normals).sum(1)
    np.testing.assert_allclose(reach, np.abs(normals) @ (0.5, 1, 0.25), atol=1e-5)


def test_a_fully_puffed_box_is_a_sphere():
    _, patches = covered((block(2, 2, 2, puff=1), Pose(0, 0, 2)))
    radial = patches.geometry[:, :3] - (0, 0, 3)
    np.testing.assert_allclose(np.linalg.norm(radial, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(patches.geometry[:, 3:6], radial, atol=1e-5)


def test_a_cut_opens_only_what_was_put_before_it():
    wall = (block(4, 0.01, 2, faces=FRONT), Pose(0, 0))
    _, patches = covered(wall, (block(1, 0.2, 1, kind=CUT), Pose(1, 0, 0.5)), wall)
    areas = np.bincount(patches.part, patches.geometry[:, 6] ** 2)
    np.testing.assert_allclose(areas, (7, 0, 8), atol=0.05)


def test_a_camera_sees_neither_backs_nor_shadows():
    """A 1 m square halfway to a wall casts a 2 m square of shadow on it."""
    parts, patches = covered(
        (block(3.6, 0.002, 3, kind=SHELL, faces=FRONT), Pose(0, 3)),
        (block(1, 0.02, 1), Pose(0, 1.5, 1)),
        count=8000,
    )
    seen = visible(patches, parts, np.array([(0, 0, 1.5, math.pi / 2, 0, 1, 5)], VIEW), focal=60)

    def off_axis(patches):
        return np.abs(patches.geometry[patches.part == 0][:, [0, 2]] - (0, 1.5)).max(1)

    assert off_axis(seen).min() > 0.95
    assert (off_axis(seen) > 1.12).sum() == (off_axis(patches) > 1.12).sum()
    square = seen.geometry[seen.part == 1]
    assert (square[:, 4] == -1).all()
    assert (square[:, 6] ** 2).sum() == pytest.approx(1, abs=0.03)


def test_points_are_drawn_by_area_and_stray_only_with_damage():
    def scan(damage):
        sheets = [(block(w, 0.2, 1, faces=FRONT), Pose(3 * w, 0.1)) for w in (1, 3)]
        parts, patches = covered(*sheets)
        return reconstruct(
            patches,
            parts,
            np.array([-1.0, -1.0]),
            4000,
            damage,
            CAMERAS["handheld"],
            Rng(0),
            RANDOM,
        )

    points, _, part = scan(0)
    np.testing.assert_allclose(np.bincount(part), (1000, 3000), atol=10)
    assert np.abs(points[:, 1]).max() < 1e-5
    assert 0.002 < scan(1)[0][:, 1].std() < 0.05


def test_no_point_strays_far_from_its_surface():
    floor, wall = block(9, 9, 0.01, faces=TOP), block(9, 0.01, 3, faces=FRONT)
    placed = [(floor, Pose(0, 0)), (floor, Pose(0, 0, 2.5)), (wall, Pose(0, 0))]
    for seed in range(10):
        parts, patches = covered(*placed, count=8000)
        points, _, part = reconstruct(
            patches, parts, np.full(3, -1.0), 8000, 1, CAMERAS["handheld"], Rng(seed), RANDOM
        )
        off = np.choose(part, [points[:, 2], points[:, 2] - 2.5, points[:, 1]])
        assert np.abs(off).max() < 0.3
