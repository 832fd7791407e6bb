import pytest
import torch
from training_support import Blocks, parts

from sparse_cmr3d.inference.suppression import suppress
from sparse_cmr3d.metrics.scores import Outcome, Scores


@pytest.mark.parametrize(
    ("model", "backbone", "oriented"),
    [
        ("votenet", "sparse", False),
        ("cmr3d", "sparse", False),
        ("dense", "pointnet2", False),
        ("dense", "sparse", True),
    ],
)
def test_each_head_learns_to_find_its_objects(model, backbone, oriented):
    scenes = Blocks((3, 2), oriented=oriented)
    _, step, batches = parts(scenes, f"model={model}", f"backbone={backbone}")
    batch, steps = batches(0)[1], 200 if model == "votenet" else 100
    before = mean_ap(step.network, batch, scenes.classes)
    for done in range(steps):
        step(batch, 5e-3 * (1 - done / steps), 0.1)
    assert before < 25 and mean_ap(step.network, batch, scenes.classes) > 50


@torch.no_grad()
def mean_ap(network, batch, classes):
    prediction, outcomes = network.predictions(network(*batch[:3]))[-1], []
    for scene, found in enumerate(suppress(prediction, batch.points, classes)):
        boxes, labels = (field[batch.truth.scene == scene].numpy() for field in batch.truth[:2])
        outcomes.append(Outcome(boxes, labels, found, found))
    return Scores(outcomes, classes, 0.5).means["mAP@0.25"]
