import math

import pytest
import torch
from training_support import Blocks, loss_of, parts

from sparse_cmr3d.losses.stages import TURNED, facing
from sparse_cmr3d.ops import box_iou
from sparse_cmr3d.runtime.graphs import pad_into
from sparse_cmr3d.structures.anchors import ANCHORS, place


def assert_finite(step, batch):
    _, loss = loss_of(step, batch)
    loss.objective.backward()
    assert loss.values.isfinite().all()
    assert all(p.grad.isfinite().all() for p in step.network.parameters())
    return dict(zip(loss.names, loss.values.tolist(), strict=True))


@pytest.mark.parametrize("counts", [(0, 0), (3, 0), (0, 3), (1, 1), (300, 2)])
@pytest.mark.parametrize(("oriented", "instances"), [(False, True), (True, False)])
def test_any_number_of_objects_gives_a_finite_loss(counts, oriented, instances):
    _, step, batches = parts(Blocks(counts, oriented=oriented, instances=instances))
    batch = batches(0)[1]
    assert len(batch.truth.boxes) == sum(counts)
    values = assert_finite(step, batch)
    assert (values["seeds/vote"] > 0) == (sum(counts) > 0)


@pytest.mark.parametrize("counts", [(0, 0), (3, 0), (300, 2)])
@pytest.mark.parametrize("backbone", ["pointnet2", "sparse"])
def test_the_dense_loss_is_finite_for_any_number_of_objects(counts, backbone):
    _, step, batches = parts(Blocks(counts, oriented=True), "model=dense", f"backbone={backbone}")
    batch = batches(0)[1]
    batch.truth.boxes[::2, 3] = 0
    assert (assert_finite(step, batch)["boxes/iou"] > 0) == (sum(counts) > 0)


@pytest.mark.parametrize("backbone", ["pointnet2", "sparse"])
def test_one_class_and_fewer_points_than_are_sampled(backbone):
    scenes = Blocks((2, 3), points=300, classes="a", used=1)
    _, step, batches = parts(scenes, f"backbone={backbone}", "input.points=5000")
    assert_finite(step, batches(0)[1])


@pytest.mark.parametrize("oriented", [False, True])
def test_sizes_of_zero_or_less_stay_finite(oriented):
    _, step, batches = parts(Blocks((3, 3), oriented=oriented))
    batch = batches(0)[1]
    batch.truth.boxes[::2, 3], batch.truth.boxes[1::2, 5] = 0, -1
    with torch.no_grad():
        step.network.head.centers.head[-1].bias -= 3
    assert_finite(step, batch)


def test_a_class_with_no_box_gets_the_mean_of_all():
    scenes = Blocks((2, 2))
    sizes = scenes.mean_sizes()
    assert sizes[2] == pytest.approx((sizes[0] + sizes[1]) / 2)
    assert sizes[0] == pytest.approx((scenes[0].boxes[0, 3:6] + scenes[1].boxes[0, 3:6]) / 2)


@pytest.mark.parametrize("instances", [False, True])
def test_padding_rows_change_nothing(instances):
    _, step, batches = parts(Blocks((3, 2), instances=instances))
    batch = batches(0)[1]
    output, loss = loss_of(step, batch)
    fields = *batch.truth[:3], batch.targets.spots
    *longer, spots = (field.new_empty((9, *field.shape[1:])) for field in fields)
    for buffer, field in zip((*longer, spots), fields, strict=True):
        pad_into(buffer, field)
    truth, targets = (
        type(batch.truth)(*longer, *batch.truth[3:]),
        batch.targets._replace(spots=spots),
    )
    padded = step.criterion(output, batch._replace(truth=truth, targets=targets))
    torch.testing.assert_close(padded.values, loss.values)


def test_facing_describes_the_same_box_and_knows_where_its_anchors_went():
    torch.manual_seed(0)
    boxes, yaw = torch.rand(50, 7) + 0.2, torch.randn(50) * 5
    turned, quarters = facing(boxes, yaw)
    assert (turned[:, 6] - yaw).abs().max() <= math.pi / 4 + 1e-5
    assert box_iou(turned, boxes).diagonal().min() > 0.999
    moved = place(boxes, ANCHORS)[torch.arange(50)[:, None], torch.tensor(TURNED)[quarters]]
    torch.testing.assert_close(place(turned, ANCHORS), moved)
