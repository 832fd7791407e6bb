"""The worked example of docs/backbones.md, as it stands on the page."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from numpy.lib.recfunctions import unstructured_to_structured
from plyfile import PlyData, PlyElement

from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.rooms import Rooms

PAGE = (Path(__file__).parents[2] / "docs/backbones.md").read_text()
DATA = ["data.points=2000", "data.train_rooms=4", "data.val_rooms=1"]
SMALLER = {
    "train": [*DATA, "input.points=600", "train.max_steps=1", "workers=0"],
    "bench": [
        *DATA,
        "input.points=600",
        "scenes=1",
        "rounds=1",
        "seconds=0",
        "training=false",
        "command=false",
    ],
    "eval": [*DATA, "workers=0"],
    "detect": [],
}


@pytest.fixture
def folder(tmp_path, save_examples):
    save_examples(PAGE)
    vertices = unstructured_to_structured(Rooms("val", points=20_000)[0].points, names=list("xyz"))
    PlyData([PlyElement.describe(vertices, "vertex")]).write("room.ply")
    yield tmp_path
    sys.modules.pop("balls", None)


def test_the_example_trains_is_timed_scored_and_used(folder, capsys):
    commands = [shlex.split(line) for line in re.findall(r"^sparse-cmr3d (.*)", PAGE, re.MULTILINE)]
    assert [tool for tool, *_ in commands] == list(SMALLER)
    for tool, *arguments in commands:
        sys.modules.pop("balls", None)  # as in a new process
        assert run_tool(tool, [*arguments, *SMALLER[tool]]) == 0

    timed = json.loads((folder / "timing/models.json").read_text())["results"]
    assert [row["name"] for row in timed] == ["balls", "sparse"]
    assert json.loads((folder / "scores/metrics.json").read_text())["scenes"] == 1
    assert json.loads((folder / "found/room.json").read_text())["points"] == 20_000

    del sys.modules["balls"]
    assert run_tool("eval", ["checkpoint=run"]) == 2
    assert "--import balls" in capsys.readouterr().err
