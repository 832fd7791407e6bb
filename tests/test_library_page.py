"""The examples of docs/library.md, as they stand on the page."""

import json
import re
import shlex
import sys
from pathlib import Path

import onnxruntime
import pytest
import torch

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.model_file import ModelFile

PAGE = (Path(__file__).parents[1] / "docs/library.md").read_text()


@pytest.fixture
def folder(tmp_path, save_examples):
    save_examples(PAGE)
    yield tmp_path
    forget()


def forget():
    for module in ("my_data", "seed_boxes"):
        sys.modules.pop(module, None)


def test_the_loop_lowers_the_loss_and_saves_a_model(folder):
    script, printed = Path("loop.py").read_text(), []
    exec(
        script.replace("train_rooms=2000", "train_rooms=24, points=2000"), {"print": printed.append}
    )
    *steps, _ = printed
    assert len(steps) == 6 and steps[-1]["total"] < steps[0]["total"]
    assert len(ModelFile.load("mine.safetensors").classes) == 18


def test_an_outside_head_trains_on_outside_data_loads_and_exports(folder, capsys):
    commands = [shlex.split(line) for line in re.findall(r"^sparse-cmr3d (.*)", PAGE, re.MULTILINE)]
    assert [tool for tool, *_ in commands] == ["train", "eval", "export"]
    for tool, *arguments in commands:
        forget()  # as in a new process
        assert run_tool(tool, arguments) == 0
    assert json.loads(Path("run/metrics.json").read_text())["scenes"] == 8

    session = onnxruntime.InferenceSession("seed_boxes.onnx")
    points = torch.rand(3000, 3).numpy()
    boxes, scores, labels = session.run(None, {"points": points})
    assert boxes.shape == (len(scores), 7) and not labels.any()

    forget()
    assert run_tool("eval", ["checkpoint=run"]) == 2
    assert "--import seed_boxes" in capsys.readouterr().err
