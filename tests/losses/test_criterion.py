import math

import pytest
import torch
from torch.nn import functional
from training_support import Blocks, loss_of, parts

from sparse_cmr3d.losses.stages import TURNED, facing
from sparse_cmr3d.ops import box_iou
from sparse_cmr3d.runtime.graphs import pad_into
from sparse_cmr3d.structures.anchors import ANCHORS, place

# Wide enough that a barely trained network has positives, and matches some of their anchors.
REACH, NEAR, FAR = 0.7, 0.8, 1.1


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


def test_stage_terms_equal_a_loop_over_proposals():
    settings = ["model.thresholds=[0.05,0.5]", f"loss.stages.match_radius={REACH}"]
    settings += [f"loss.votenet.near_threshold={NEAR}", f"loss.votenet.far_threshold={FAR}"]
    _, step, batches = parts(Blocks((3, 2), oriented=True), *settings)
    batch = batches(0)[1]
    for _ in range(5):
        step(batch, 3e-3, 0.1)
    with torch.no_grad():
        output, loss = loss_of(step, batch)
    found = dict(zip(loss.names, loss.values.tolist(), strict=True))
    for number, (stage, limit) in enumerate(zip(output.stages, (0.05, 0.5), strict=True), 1):
        rows = {name: [] for name in ("match", "class_match", "anchors", "size", "yaw", "quality")}
        for scene in range(2):
            for proposal in range(32):
                add_proposal(rows, output, stage, limit, batch.truth, (scene, proposal))
        for name, values in rows.items():
            expected = float(torch.stack(values).mean())
            assert found[f"stages/{name}_{number}"] == pytest.approx(expected, rel=1e-3), name


def add_proposal(rows, output, stage, limit, truth, at):
    boxes, labels = (field[truth.scene == at[0]] for field in truth[:2])
    closest = boxes[(boxes[:, :3] - stage.boxes[at][:3]).norm(dim=1).argmin()]
    good = (box_iou(stage.boxes[at][None], closest[None])[0] >= limit).float()
    rows["quality"].append(functional.binary_cross_entropy_with_logits(stage.quality[at], good))
    distance, nearest = (boxes[:, :3] - output.proposals.clusters.position[at]).norm(dim=1).min(0)
    if NEAR <= distance <= FAR:
        return
    box, start = facing(boxes[nearest], stage.start[at][6])[0], stage.start[at]
    spots = zip(*(place(x, ANCHORS) for x in (box, start, stage.boxes[at])), strict=True)
    for anchor, (true, before, after) in enumerate(spots):
        cues = output.cues[anchor >= 6]
        kept = cues.kept(limit)[at[0]]
        centers, classes = cues.center[at[0]][kept], cues.classes[at[0]][kept]
        gap, witness = (centers - true).norm(dim=1).min(0)
        match = bool(gap < REACH and (centers[witness] - before).norm() < REACH)
        same = match and bool(classes[witness].argmax() == labels[nearest])
        for name, label in (("match", match), ("class_match", same)):
            log_chance = getattr(stage, name)[at][anchor].log_softmax(0)[int(label)]
            rows[name].append(-(0.7 if label else 0.3) * log_chance)
        if match and distance < NEAR:
            rows["anchors"].append((after - true).norm())
    if distance < NEAR:
        change = stage.correction[at]
        rows["size"].append(functional.smooth_l1_loss(change[:3], (box / start)[3:6].log()))
        rows["yaw"].append(functional.smooth_l1_loss(change[3], box[6] - start[6]))
