import errno
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from omegaconf import OmegaConf
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_support import FEW_ROOMS, TINY, Blocks, parts

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.config.build import build
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.data.batch import Batches
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.configure import configure
from sparse_cmr3d.training.finetune import adopt_weights
from sparse_cmr3d.training.run import Run
from sparse_cmr3d.training.train import new_model


def train(*overrides):
    return run_tool("train", [*TINY, *FEW_ROOMS, "train.epochs=2", *overrides])


def same_weights(a, b):
    ours, theirs = (load_file(run / "model.safetensors") for run in (a, b))
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


def meddle(monkeypatch, change):
    """Call ``change(step, batch)`` on each batch as it is made."""
    make = Batches.__call__

    def meddled(self, step):
        names, batch = make(self, step)
        change(step, batch)
        return names, batch

    monkeypatch.setattr(Batches, "__call__", meddled)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "l'été, 1"
    assert train(f"out={folder}") == 0
    return folder


def test_a_run_leaves_its_scores_and_logs(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert "simulated" in metrics["data"] and len(metrics["per_stage"]) == 4
    assert ModelFile.load(run).threshold == metrics["threshold"]
    tags = EventAccumulator(str(run)).Reload().Tags()
    logged = {"train/scenes_per_second", "edge/vote", "stages/quality_3", "val/mAP@0.25"}
    assert logged <= set(tags["scalars"]) and tags["images"]


def test_eval_gives_the_runs_scores_and_so_do_its_predictions(run, tmp_path):
    common = [*FEW_ROOMS, "device=cpu"]
    assert run_tool("eval", [f"checkpoint={run}", *common, f"out={tmp_path / 'a'}"]) == 0
    assert run_tool("eval", [f"predictions={tmp_path / 'a'}", *common, f"out={tmp_path}"]) == 0
    first, *others = (
        json.loads((folder / "metrics.json").read_text())["per_class"]
        for folder in (run, tmp_path / "a", tmp_path)
    )
    assert others == [first, first]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_resumes_to_the_same_weights(run, tmp_path, monkeypatch, number):
    meddle(monkeypatch, lambda step, _: step == 3 and os.kill(os.getpid(), number))
    assert train(f"out={tmp_path}") == 130
    assert Run(tmp_path).load().step == 4 and not same_weights(run, tmp_path)
    assert run_tool("train", [f"resume={tmp_path}"]) == 0
    assert same_weights(run, tmp_path)


def test_a_run_is_neither_overwritten_nor_resumed_as_something_else(run, capsys):
    for overrides, cause in [
        ([f"out={run}"], "holds a run"),
        ([f"resume={run}", "model.gcm=false"], "model cannot change"),
        ([f"resume={run}", "backbone=sparse"], "was started with"),
        ([f"resume={run / 'nowhere'}"], "no run to resume"),
    ]:
        assert train(*overrides) == 2
        assert cause in capsys.readouterr().err


def test_a_run_that_goes_on_loses_its_old_scores(run, tmp_path, monkeypatch):
    longer = shutil.copytree(run, tmp_path / "longer")
    meddle(monkeypatch, lambda step, _: step == 7 and os.kill(os.getpid(), signal.SIGINT))
    assert run_tool("train", [f"resume={longer}", "train.epochs=3"]) == 130
    assert Run(longer).load().step == 8 and not (longer / "metrics.json").exists()


def test_a_run_stopped_before_its_first_weights_resumes(run, tmp_path):
    shutil.copy(run / "config.yaml", tmp_path)
    assert run_tool("train", [f"resume={tmp_path}"]) == 0
    assert same_weights(run, tmp_path)


def test_a_run_finds_its_data_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run").mkdir()
    OmegaConf.save(configure(["data=folder", "data.root=my ${scans}"]), "run/config.yaml")
    monkeypatch.chdir(tmp_path / "run")
    assert configure(["resume=."]).data.root == str(tmp_path / "my ${scans}")


def test_runs_started_together_get_a_folder_each():
    assert len({configure([]).out for _ in range(3)}) > 1


def test_someone_elses_config_is_not_overwritten(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    assert train(f"out={tmp_path}") == 2 and (tmp_path / "config.yaml").read_text() == "mine"


def test_data_that_does_not_suit_the_model_is_named_and_leaves_no_run(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("sparse_cmr3d.training.train.build_scenes", lambda *_: Blocks((2,)))
    assert train(f"out={tmp_path}", "input.color=true") == 2
    assert "block0: the model takes colour" in capsys.readouterr().err
    assert not Run(tmp_path).exists


def test_a_nan_step_changes_nothing():
    _, step, batches = parts(Blocks((2, 2)))
    step(batches(0)[1], 1e-3, 0.1)
    before = {name: tensor.clone() for name, tensor in step.network.state_dict().items()}
    spoiled = batches(1)[1]
    spoiled.features[0] = torch.nan
    assert step(spoiled, 1e-3, 0.1)[0].isnan()
    torch.testing.assert_close(step.network.state_dict(), before, atol=0, rtol=0)
    assert step(batches(2)[1], 1e-3, 0.1).isfinite().all()
    assert all(state["step"] == 2 for state in step.optimizer.state.values())


def test_lasting_nans_name_their_scenes_and_stop_the_run(tmp_path, monkeypatch, capsys):
    meddle(monkeypatch, lambda step, batch: step >= 3 and batch.features.fill_(torch.nan))
    assert train(f"out={tmp_path}", "train.nan_patience=2") == 2
    out, err = capsys.readouterr()
    assert "step 4 skipped" in out and "train" in out.splitlines()[-1] and "2 steps in a row" in err
    checkpoint = Run(tmp_path).load()
    assert checkpoint.step == 3
    assert all(x.isfinite().all() for x in checkpoint.model.network.state_dict().values())


def test_a_full_disk_leaves_the_previous_checkpoint(tmp_path, monkeypatch, capsys):
    def write_half(path, data):
        write(path, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write = Path.write_bytes
    meddle(
        monkeypatch, lambda s, _: s == 4 and monkeypatch.setattr(Path, "write_bytes", write_half)
    )
    assert train(f"out={tmp_path}") == 2
    assert "No space left" in capsys.readouterr().err
    assert Run(tmp_path).load().step == 3 and ModelFile.load(tmp_path).classes
    assert not list(tmp_path.glob(".*.*")) and not list(tmp_path.glob(".*/*/"))


def test_clipping_and_decay_equal_stock_torch():
    scenes = Blocks((2, 2))
    (_, step, batches), (_, stock, _) = parts(scenes, "train.clip=0.5"), parts(scenes)
    batch = batches(0)[1]
    step(batch, 1e-2, 0.1)
    output = stock.network(batch.points, batch.features)
    stock.criterion(output, batch).objective.backward()
    torch.nn.utils.clip_grad_norm_(stock.parameters, 0.5)
    ours, theirs = (s.network.head.centers.head[-1].weight for s in (step, stock))
    reference = torch.optim.AdamW([theirs], 1e-2, weight_decay=0.05)
    reference.step()
    torch.testing.assert_close(ours, theirs)
    moments = step.optimizer.state[ours]["exp_avg"], reference.state[theirs]["exp_avg"]
    torch.testing.assert_close(*moments, atol=1e-9, rtol=1e-4)


@pytest.mark.parametrize("epochs", [360, 20])
def test_the_papers_schedule_follows_the_runs_length(epochs):
    schedule = build("schedule", compose().schedule)
    shares = [epoch / 360 for epoch in (0, 79.9, 80, 359)]
    found = [value for share in shares for value in schedule(share * epochs, share)]
    assert found == pytest.approx([1e-2, 0.5, 1e-2, 0.0625, 1e-3, 0.03125, 1e-6, 1e-3])
    assert build("schedule", compose("schedule.stretch=1").schedule)(79, 0.99)[0] == 1e-2


def test_a_time_limit_ends_the_run_and_its_schedule(tmp_path, monkeypatch):
    now = [0.0]  # each batch takes a second
    meddle(monkeypatch, lambda *_: now.append(now[-1] + 1))
    monkeypatch.setattr("sparse_cmr3d.training.loop.time", Mock(monotonic=lambda: now[-1]))
    assert train(f"out={tmp_path}", "train.epochs=99", "train.max_minutes=0.1") == 0
    rates = [x.value for x in EventAccumulator(str(tmp_path)).Reload().Scalars("train/rate")]
    assert len(rates) == 7 and rates[-1] == pytest.approx(0.005 * (1 - 3**0.5 / 2) / 2)
    assert run_tool("train", [f"resume={tmp_path}"]) == 0 and Run(tmp_path).load().step == 7


def test_the_threshold_is_picked_on_other_scenes_than_are_reported(tmp_path, monkeypatch):
    def pick(evaluation):
        assert all("train" in source.name for source in evaluation.sources)
        return 0.123

    monkeypatch.setattr("sparse_cmr3d.training.results.Evaluation.best_threshold", pick)
    assert train(f"out={tmp_path}", "train.epochs=0") == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["threshold"] == 0.123


def test_muon_resumes_to_the_same_weights(tmp_path):
    muon = "train.optimizer=muon", "recipe=paper", "schedule.stretch=1", "model=votenet"
    for name, steps in (("whole", 3), ("halves", 2)):
        assert train(*muon, f"out={tmp_path / name}", f"train.max_steps={steps}") == 0
    assert run_tool("train", [f"resume={tmp_path / 'halves'}", "train.max_steps=3"]) == 0
    assert same_weights(tmp_path / "whole", tmp_path / "halves")
    assert all(Run(tmp_path / "whole").load().optimizers[index] for index in (0, 1))


def contents(folder):
    files = (path for path in folder.glob("*.*") if path.is_file())
    return {path.name: path.read_bytes() for path in files if "events" not in path.name}


def test_a_second_run_into_a_folder_is_refused_while_the_first_goes_on(tmp_path, monkeypatch):
    def second(step, _):
        if step == 1 and not statuses:
            statuses.append(None)
            statuses.append(pool.submit(run_tool, "train", [f"resume={tmp_path}"]).result())

    statuses = []
    meddle(monkeypatch, second)
    with ThreadPoolExecutor(1) as pool:
        assert train(f"out={tmp_path}", "train.epochs=1") == 0
    assert statuses == [None, 2]


def test_eval_does_not_write_into_a_run(run, capsys):
    before = contents(run)
    assert run_tool("eval", [f"checkpoint={run}", *FEW_ROOMS, f"out={run}"]) == 2
    assert "metrics.json" in capsys.readouterr().err and contents(run) == before


@pytest.mark.parametrize("damage", ["bytes", "nan"])
def test_a_damaged_checkpoint_never_replaces_the_model(run, tmp_path, capsys, damage):
    path = shutil.copytree(run, tmp_path / "copy") / "checkpoint.pt"
    if damage == "bytes":
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(b"\1" * 4096)
    else:
        state = torch.load(path)
        next(iter(state["weights"].values())).view(-1)[0] = torch.nan
        torch.save(state, path)
    before = contents(path.parent)
    assert run_tool("train", [f"resume={path.parent}"]) == 2
    assert str(path) in capsys.readouterr().err and contents(path.parent) == before


def test_a_full_disk_during_a_resume_leaves_the_finished_run(run, tmp_path, monkeypatch):
    def write(path, data):
        if path.suffix == ".pt":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, data)

    copy, real = shutil.copytree(run, tmp_path / "copy"), Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", write)
    assert run_tool("train", [f"resume={copy}", "train.epochs=3"]) == 2
    assert contents(copy) == contents(run)


def test_a_resume_keeps_an_edited_model(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    ModelFile(ModelFile.load(copy).network, 0.321).save(copy / "model.safetensors")
    assert run_tool("train", [f"resume={copy}"]) == 0
    assert ModelFile.load(copy / "model-1.safetensors").threshold == 0.321
    assert same_weights(run, copy) and not (copy / "metrics-1.json").exists()


def test_fine_tuning_keeps_what_the_classes_share():
    donor = parts(Blocks((2, 2), classes="abc"))[0]
    model = parts(Blocks((2, 2), classes="xb", oriented=True), "seed=1")[0]
    assert 0.95 < adopt_weights(model, donor) < 1
    ours, theirs = (m.network.head.stages[2].head[-1].weight for m in (model, donor))
    assert torch.equal(ours[:2], theirs[:2]) and torch.equal(ours[-1], theirs[-2])
    assert not torch.equal(ours[-2], theirs[-3])


@pytest.mark.parametrize("backbone", ["pointnet2", "sparse"])
def test_fine_tuning_with_colour_starts_from_the_same_seeds(backbone):
    scenes = Blocks((2, 2))
    donor, _, batches = parts(scenes, f"backbone={backbone}")
    donor.threshold = 0.4
    config = compose(*TINY, f"backbone={backbone}", "input.color=true", "seed=1")
    model = new_model(config, scenes, donor)
    points, height, geometry, *_ = batches(0)[1]
    grey = torch.nn.functional.pad(height, (0, 3))
    ours = model.network.backbone(points, grey, geometry)
    torch.testing.assert_close(
        ours, donor.network.backbone(points, height, geometry), atol=1e-3, rtol=1e-3
    )
    assert model.threshold == 0.4
