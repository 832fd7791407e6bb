"""Runs that release 0.1 made, by format1/make.sh."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.training.run import Run

KEYS = ("mAP@0.25", "mAP@0.5", "recall@0.25", "m-RMSE")


@pytest.fixture(autouse=True)
def _runs(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "format1/runs.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def scores(folder):
    metrics = json.loads(Path(folder, "metrics.json").read_text())
    return [stage[key] for stage in metrics["per_stage"].values() for key in KEYS]


def test_a_model_file_gives_the_same_scores():
    Path("data").mkdir()
    Path("data/crates.yaml").write_text("_target_: crates.Crates")
    assert (
        run_tool("eval", ["-cd", ".", "data=crates", "checkpoint=run", "device=cpu", "out=now"])
        == 0
    )
    assert scores("now") == pytest.approx(scores("run")) and scores("run")[-4] > 5


def test_a_run_resumes_on_its_own_schedule_to_the_same_weights_and_scores():
    old = Path("run/model.safetensors").read_bytes()
    assert run_tool("train", ["resume=run", "train.max_steps=122"]) == 0
    ours, theirs = (ModelFile.load(run).network.state_dict() for run in ("run", "longer"))
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)
    assert scores("run") == pytest.approx(scores("longer"), abs=0.5)
    assert Path("run/model-1.safetensors").read_bytes() == old


def test_a_fine_tuned_runs_config_resumes():
    assert run_tool("train", ["resume=tuned", "train.max_steps=2"]) == 0
    assert Run(Path("tuned")).load().step == 2
    switches = json.loads(Path("tuned/metrics.json").read_text())["switches"]
    assert switches == {"iou_loss": 10, "residual_scores": True, "quality_power": 0.25}
