"""A head, a loss and a dataset from outside the package, with no annotation and no registry."""

import json
import sys
from pathlib import Path

import pytest

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.model_file import ModelFile

MODULE = """
import torch
from sparse_cmr3d.losses import Criterion, mean
from sparse_cmr3d.models import Head, Prediction


class SizeLoss(Criterion):
    def __init__(self, head, weight=1.0):
        super().__init__(head)
        self.weight = weight

    def terms(self, output, batch):
        errors = (output[..., 3:6] - batch.truth.boxes[:, 3:6].mean(0)).abs().sum(-1)
        return {"size": mean(self.weight, errors, errors >= 0)}


class Sizes(Head):
    loss = SizeLoss

    def __init__(self, spec, activation, least):
        super().__init__(spec)
        self.least, self.activation = least, activation
        self.out = torch.nn.Linear(spec.width, 3)

    def forward(self, seeds):
        size = self.least + self.activation(self.out(seeds.feature))
        return torch.cat([seeds.position, size, 0 * size[..., :1]], -1)

    def predictions(self, boxes):
        scores = boxes[..., 3 : 3 + self.spec.classes].sigmoid()
        return [Prediction(boxes, scores.amax(-1), scores)]
"""
CONFIGS = {
    "model/sizes": "defaults: [/loss/size, _self_]\n_target_: outside.Sizes\nleast: 0.1\n"
    "activation: {_target_: torch.nn.Softplus}",
    "loss/size": "# @package _global_\nloss: {_target_: outside.SizeLoss, weight: 2}",
    "data/crates": "_target_: crates.Crates",
}
OWN = ["--import", "outside", "--config-dir", "conf", "data=crates", "device=cpu"]
NEW = [*OWN, "experiment=quickstart", "model=sizes", "seeds=even", "input.points=400"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("outside.py").write_text(MODULE)
    for name, text in CONFIGS.items():
        Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
        Path("conf", f"{name}.yaml").write_text(text)
    yield
    sys.modules.pop("outside", None)


def test_they_train_resume_load_and_are_fine_tuned(capsys):
    assert run_tool("train", [*NEW, "out=run", "train.max_steps=1"]) == 0
    del sys.modules["outside"]  # as in a new process
    assert run_tool("eval", [*OWN[2:], "checkpoint=run"]) == 2
    assert "--import outside" in capsys.readouterr().err
    assert run_tool("train", [*OWN[:2], "resume=run", "train.max_steps=2"]) == 0
    assert run_tool("eval", [*OWN, "checkpoint=run", "out=scored"]) == 0
    run, scored = (json.loads(Path(x, "metrics.json").read_text()) for x in ("run", "scored"))
    assert run["step"] == 2 and run["per_class"] == scored["per_class"]

    tune = "init=run", "recipe=fast", "train.max_steps=1", "loss.weight=3", "out=tuned"
    assert run_tool("train", [*OWN, *tune]) == 0
    assert ModelFile.load("tuned").network.head.least == 0.1


def test_their_keywords_are_checked(capsys):
    assert run_tool("train", [*NEW, "+loss.wieght=1", "train.max_steps=1"]) == 2
    assert "did you mean loss.weight" in capsys.readouterr().err


def test_a_model_that_could_not_be_opened_is_not_trained(capsys):
    function = "model.activation={_target_:torch.exp}", "+model.activation._partial_=true"
    assert run_tool("train", [*NEW, *function, "train.max_steps=1", "out=run"]) == 2
    assert "torch.exp" in capsys.readouterr().err and not Path("run").exists()
