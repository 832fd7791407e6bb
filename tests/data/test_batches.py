import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from training_support import Blocks, parts

from sparse_cmr3d import Collate
from sparse_cmr3d.data.augment import Augment
from sparse_cmr3d.data.loading import prefetch
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.losses.primitive_targets import PrimitiveTargets
from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.anchors import ANCHORS, place

EVERYTHING = {"flip": 0.5, "turn": 30, "quarter_turns": True, "scale": 0.15, "shift": 1}


def inside(scene, margin=0.0):
    boxes = torch.from_numpy(scene.boxes).clone()
    boxes[:, 3:6] += margin
    return points_in_boxes(torch.from_numpy(scene.points), boxes)


@pytest.mark.parametrize("seed", range(8))
def test_oriented_boxes_keep_their_points(seed):
    scene = Blocks((4,), oriented=True)[0]
    changed = Augment(**EVERYTHING)(scene, True, np.random.default_rng(seed))
    assert torch.equal(inside(changed), inside(scene))


@pytest.mark.parametrize("seed", range(4))
def test_upright_boxes_are_refitted_round_their_points(seed):
    scene = Blocks((4,))[0]
    loose, tight = (
        Augment(**EVERYTHING, tight=tight)(scene, False, np.random.default_rng(seed))
        for tight in (False, True)
    )
    owned = np.flatnonzero(scene.instances >= 0)
    for changed in (loose, tight):
        assert inside(changed, 1e-4)[owned, scene.instances[owned]].all()
        assert not changed.boxes[:, 6].any()
    assert tight.boxes[0, 3] == pytest.approx(
        np.ptp(tight.points[scene.instances == 0, 0]), abs=2e-4
    )


def test_points_are_repeated_evenly_and_height_ignores_strays():
    points = np.random.default_rng(0).random((300, 3), np.float32) * np.float32([1, 1, 0]) + 2
    points[0, 2] = -5
    sample = Preprocess(1000)(points, None, np.random.default_rng(0))
    assert set(np.bincount(sample.index)) == {3, 4}
    assert sample.features[sample.index > 0].max() == 0


def test_primitive_targets_of_a_turned_box_scanned_on_top_and_one_side():
    box = np.float32([[1, 2, 1, 2, 1, 2, 0.5]])
    u, v = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    local = np.concatenate([np.stack([u, v, 0 * u + 1], 1), np.stack([0 * u + 1, u, v], 1)])
    points = place(torch.from_numpy(box), tuple(map(tuple, local.tolist())))[0].numpy()
    anchor, targets = PrimitiveTargets()(points, np.zeros(4000, np.int32), box)

    top, side, shared = (ANCHORS.index(spot) for spot in ((0, 0, 1), (1, 0, 0), (1, 0, 1)))
    assert np.array_equal(anchor[:, 0] == top, local[:, 2] > 0.8)
    assert (anchor[2000:, 1][np.abs(u) < 0.55] == side).all()
    on_edge = (local[:, 0] > 0.8) & (local[:, 2] > 0.8) & (np.abs(local[:, 1]) < 0.55)
    assert (anchor[on_edge, 2] == shared).all()
    assert (anchor[:2000, 2][(np.abs(u) < 0.75) & (np.abs(v) < 0.55)] == -1).all()
    true = place(torch.from_numpy(box), ANCHORS)[0].numpy()
    assert np.abs(targets[0] - true)[[top, side, shared]].max() < 0.07
    assert targets[0, top, :2] == pytest.approx(box[0, :2])


def test_a_band_with_few_points_is_not_flagged():
    box, points = np.float32([[0, 0, 0, 1, 1, 1, 0]]), np.zeros((40_000, 3), np.float32)
    for count, flagged in ((100, False), (101, True)):
        owner = np.where(np.arange(40_000) < count, 0, -1)
        assert (PrimitiveTargets()(points, owner, box)[0][0, 0] >= 0) == flagged


def test_each_scene_has_its_own_draws_whatever_the_workers():
    batches = parts(Blocks((2,) * 5))[2]
    alone, shared = (list(prefetch(batches, range(6), workers)) for workers in (0, 2))
    assert all(
        torch.equal(a.points, b.points) for (_, a), (_, b) in zip(alone, shared, strict=True)
    )
    for epoch in (alone[:3], alone[3:]):
        assert len({name for names, _ in epoch for name in names}) == 5
    draws = {float(points.sum()) for _, batch in alone for points in batch.points}
    assert len(draws) == 10


def test_a_scene_that_fills_a_batch_alone_is_drawn_anew_each_time():
    first, second = parts(Blocks((2,)))[2](0)[1].points
    assert not torch.equal(first, second)


def test_workers_are_not_sent_the_weights_in_training():
    model, _, batches = parts(Blocks((2, 2)))
    model.network.to("meta")
    sent = pickle.loads(pickle.dumps(batches))
    assert all(weight.is_cpu for weight in sent.collate.geometry.__self__.parameters())
    torch.testing.assert_close(sent(0)[1].geometry, batches(0)[1].geometry)


@pytest.mark.parametrize("seed", range(8))
def test_cropped_and_stretched_objects_keep_their_label_and_a_tight_box(seed):
    scene = Blocks((6,), oriented=True, used=3)[0]
    scene = replace(scene, colors=np.tile(scene.instances[:, None], 3).astype("f4"))  # as a tag
    changed = Augment(crop=1, stretch=0.2)(scene, True, np.random.default_rng(seed))
    owned = np.flatnonzero(changed.instances >= 0)
    owners = changed.instances[owned]
    assert np.array_equal(
        changed.labels[owners], scene.labels[changed.colors[owned, 0].astype(int)]
    )
    assert inside(changed, 1e-4)[owned, owners].all()
    snug = inside(changed, -1e-3)
    assert not any(snug[changed.instances == k, k].all() for k in range(len(changed.boxes)))


def test_voxel_input_is_each_voxels_mean_and_its_colour_less_the_scans():
    points = np.float32([[0.1, 0.1, 0.1], [-0.1, 0.2, 0.9], [0.3, 0.1, 0.3]])
    colors = np.float32([[0, 0, 0], [1, 1, 0.5], [0.4, 0, 1]])
    prepare = Preprocess(color=True, voxel=0.5, relative_color=True)
    sample = prepare(points, colors, None, floor=0.1)
    assert sample.points == pytest.approx(np.array([[0.2, 0.1, 0.2], [-0.1, 0.2, 0.9]]))
    assert sample.features == pytest.approx(np.array([[0.1, -0.4, -0.5, 0], [0.8, 0.4, 0.5, 0]]))
    assert not prepare(points, None, None).features[:, 1:].any()


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stock_loader_collates_scenes_of_different_lengths(workers):
    scenes = Blocks((3, 0, 2))
    network = parts(scenes, "model=dense", "backbone=sparse", "input.voxel=0.08")[0].network
    (batch,) = DataLoader(scenes, 3, collate_fn=Collate(network), num_workers=workers)
    assert batch.truth.scene.tolist() == [0, 0, 0, 2, 2]
    assert [sorted(set(row.tolist())) for row in batch.truth.owner] == [
        [-1, 0, 1, 2],
        [-1],
        [-1, 3, 4],
    ]
