import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from scan_support import FURNITURE, room, save_ply
from training_support import Blocks

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.training.completion import Completion, facing
from sparse_cmr3d.training.configure import configure
from sparse_cmr3d.training.finetune import adopt_weights, faster_for_new_weights
from sparse_cmr3d.training.replay import Replay
from sparse_cmr3d.training.run import Run
from sparse_cmr3d.training.train import build_batches, build_step, new_model
from sparse_cmr3d.training.validation import before_and_after

DENSE = "experiment=quickstart", "model=dense", "input.voxel=0.08", "model.proposals=32"
BRIEF = "finetune.scenes=4 train.epochs=2 finetune.rooms.val_rooms=1 +finetune.rooms.points=2000"
CPU = torch.device("cpu")


def untrained(classes, *settings):
    model = ModelFile.create(compose(*DENSE, *settings), classes, [[1] * 3] * len(classes), True)
    return replace(model, threshold=0.5)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    untrained(["chair", "table"]).save("start")
    (tmp_path / "scans").mkdir()
    box = FURNITURE[0].tolist()
    for name in "ab":
        save_ply(tmp_path / f"scans/{name}.ply", room(density=40))
        labels = {"objects": [{"label": "pallet", "center": box[:3], "size": box[3:6]}]}
        (tmp_path / f"scans/{name}.json").write_text(json.dumps(labels | {"up": "z", "units": "m"}))
    return ["data=folder", "data.root=scans", "init=start", "device=cpu"]


def test_init_on_a_folder_picks_the_recipe_and_the_models_own_loss(command):
    config = configure([*command, "loss.iou=3", "backbone.engine=native"])
    assert config.finetune.keep_classes and config.schedule.rate < 1e-3
    assert config.loss._target_.endswith("DenseLoss") and config.loss.iou == 3
    assert config.input.voxel == 0.08 and config.backbone.width == 64
    assert configure([*command, "recipe=fast"]).finetune is None


def test_a_class_is_added_and_a_run_that_gains_nothing_says_so(command, capsys):
    assert run_tool("train", [*command, *BRIEF.split(), "out=run", "schedule.rate=0"]) == 0
    out = capsys.readouterr().out
    assert "before" in out and "Nothing was gained: no later weights" in out
    model, start = ModelFile.load("run"), ModelFile.load("start")
    assert model.classes == ("chair", "table", "pallet") and model.oriented
    assert model.threshold == 0.5
    torch.testing.assert_close(
        model.network.backbone.state_dict(), start.network.backbone.state_dict()
    )


def test_the_best_weights_are_kept_through_a_resume(command, tmp_path, monkeypatch):
    merits = iter([0, 0, 9, 9, 5, 5, 5, 5])  # held out and training, at the start and each epoch
    monkeypatch.setattr("sparse_cmr3d.training.validation.merit", lambda _: next(merits, 0))
    assert run_tool("train", [*command, *BRIEF.split(), "out=run", "train.epochs=1"]) == 0
    best = (tmp_path / "run/model.safetensors").read_bytes()
    assert run_tool("train", ["resume=run", "train.epochs=2"]) == 0
    assert ModelFile.load("run").header() == Run(tmp_path / "run").load().model.header()
    assert (tmp_path / "run/model.safetensors").read_bytes()[-4096:] == best[-4096:]
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["step"], Run(tmp_path / "run").load().step) == (1, 2)
    assert metrics["before"]["held_out"]["mAP@0.25"] == 0


def test_scans_without_objects_are_not_passed_off_as_evidence(command, tmp_path, capsys):
    for part, name in (("train", "a"), ("val", "b")):
        (tmp_path / "scans" / part).mkdir()
        for path in tmp_path.glob(f"scans/{name}.*"):
            path.rename(tmp_path / "scans" / part / path.name)
    (tmp_path / "scans/train/a.json").write_text('{"up": "z", "units": "m", "objects": []}')
    assert run_tool("train", [*command, *BRIEF.split(), "out=run", "train.epochs=0"]) == 0
    assert "No training scene has: pallet" in capsys.readouterr().out
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    *_, verdict = before_and_after(metrics | {"step": 1, "F1": None}).renderables
    assert "no labelled object" in verdict.plain


def test_ones_own_classes_alone(command):
    more = "out=run", "train.epochs=0", "finetune.keep_classes=false"
    assert run_tool("train", [*command, *BRIEF.split(), *more]) == 0
    assert ModelFile.load("run").classes == ("pallet",)


def test_a_voting_model_is_fine_tuned_too(command):
    voting = "model=cmr3d", "input.voxel=null", "input.points=600"
    untrained(["chair"], *voting).save("start")
    assert run_tool("train", [*command, *BRIEF.split(), "out=run", "train.epochs=1"]) == 0
    assert ModelFile.load("run").classes == ("chair", "pallet")


def test_what_the_labels_leave_out_is_filled_in_as_often_as_it_is_likely(monkeypatch):
    data = Blocks([4], instances=False, classes=["pallet", "Table", "otherfurniture"], used=3)
    whole = data[0]  # a pallet, a table, a bin, and a chair that has no label
    scene = whole.keeping(np.arange(4) < 3)
    classes = ("chair", "table", "bin", "pallet", "otherfurniture")
    seen = np.vstack([whole.boxes, whole.boxes[:1] + np.eye(7, dtype=np.float32)[0] * 9])
    seen[1, 6] = np.pi
    scores = np.float32([0.3, 0.9, 0.9, 0.6, 0.9])
    found = Detections(seen, scores, np.eye(3)[[0, 1, 2, 0, 1]], classes[:3])
    monkeypatch.setattr(Completion, "_detect", lambda *_: (found, None))
    completed = Completion(data, untrained(classes[:3]), classes, True, CPU)(scene)

    # Neither the chair seen in the pallet, nor the table that the user left unlabelled.
    assert [classes[label] for label in completed.labels] == ["pallet", "table", "bin", "chair"]
    assert completed.boxes[:, 6] == pytest.approx([0, np.pi, 0, 0])
    draws = [completed.drawn(scene, np.random.default_rng(seed)) for seed in range(200)]
    assert np.mean([len(each.boxes) for each in draws]) == pytest.approx(3.6, abs=0.1)
    on_floor = scene.points[:, 2] == 0
    assert (completed.instances[on_floor] == -1).all() and set(completed.instances) == {
        -1,
        0,
        1,
        2,
        3,
    }


@pytest.mark.parametrize("yaw", [0.1, 1.5, 3.0, -1.7])
def test_a_label_takes_the_models_front_and_keeps_its_points(yaw):
    box = np.float32([0, 0, 0, 2, 1, 1, 0])
    turned = facing(box, np.float32([0, 0, 0, 1, 1, 1, yaw]), upright=True)
    assert abs(turned[6] - yaw) < 0.2
    points = torch.randn(500, 3, generator=torch.Generator().manual_seed(0))
    inside = points_in_boxes(points, torch.tensor(np.stack([box, turned])))
    assert torch.equal(inside[:, 0], inside[:, 1])


def test_only_an_upright_label_gives_way_to_an_askew_footprint():
    box, seen = np.float32([0, 0, 0, 2, 2, 1, 0]), np.float32([0, 0, 0.1, 2, 0.8, 1.1, 0.7])
    assert facing(box, seen, upright=True) == pytest.approx([0, 0, 0, 2, 0.8, 1, 0.7])
    assert facing(box, seen, upright=False) == pytest.approx(box)


def test_simulated_rooms_are_labelled_in_the_models_classes():
    settings = compose("recipe=finetune", "+finetune.rooms.points=8000").finetune
    settings = OmegaConf.merge(settings, {"scenes": 10, "replay": 0.8})
    replay = Replay(Blocks([2], classes=["pallet", "rack"]), untrained(["door"]), settings, CPU)
    assert len(replay) == 10 and replay.classes == ("door", "pallet", "rack")
    rooms = [(replay[2 + index], replay.rooms[index]) for index in range(4)]
    for ours, theirs in rooms:
        doors = np.flatnonzero(theirs.labels == replay.rooms.classes.index("door"))
        assert np.array_equal(ours.boxes, theirs.boxes[doors]) and not ours.labels.any()
        assert np.array_equal(ours.instances >= 0, np.isin(theirs.instances, doors))
    assert any(len(ours.boxes) for ours, _ in rooms)


def test_new_weights_alone_learn_faster():
    config, scenes, start = compose(*DENSE), Blocks((2, 2), classes="ab"), untrained("a")
    model = new_model(config, scenes, start)
    step = build_step(config, model, CPU, faster_for_new_weights(model, start, 20))
    before = model.network.head.classes.bias.detach().clone()
    step(build_batches(config, model, scenes)(0)[1], 1e-3, 0.1)
    moved = (model.network.head.classes.bias.detach() - before).abs()  # Adam's first step: the rate
    assert moved.tolist() == pytest.approx([1e-3, 2e-2], rel=0.02)


def test_adding_contrast_and_colour_and_taking_them_away_keeps_what_was_learned():
    more = "backbone.contrast=true", "input.color=true"
    start, richer, plain = (untrained(["a"], "backbone=sparse", *x) for x in ((), more, ()))
    with torch.no_grad():
        start.network.backbone.encoder[0].enter.weight.normal_()
    adopt_weights(richer, start)
    adopt_weights(plain, richer)
    points, features = torch.rand(1, 500, 3), torch.rand(1, 500, 4)
    expected = start.network.eval()(points, features[..., :1]).code
    torch.testing.assert_close(richer.network.eval()(points, features).code, expected)
    torch.testing.assert_close(plain.network.state_dict(), start.network.state_dict())
    assert not faster_for_new_weights(plain, richer, 20)
