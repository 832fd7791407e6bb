import json
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image

from sparse_cmr3d.bench import contests, operators
from sparse_cmr3d.bench.plan import Plan
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.ops import ball_query

TINY = ["experiment=quickstart", "data.points=1000", "scenes=1"]
SMALL = "input.points=600"
QUICK = [*TINY, "rounds=1", "seconds=0", "steps=1", "command=false", "scored=2"]


def bench(folder, *settings, suite="models", status=0):
    assert run_tool("bench", [*QUICK, f"suite={suite}", f"out={folder}", *settings]) == status
    assert np.asarray(Image.open(folder / f"{suite}.png")).std() > 0
    return json.loads((folder / f"{suite}.json").read_text())


def cases(*settings):
    return {case.name: case for case in Plan([*TINY, SMALL, *settings]).cases}


def test_the_default_compares_the_two_backbones(tmp_path, capsys):
    record = bench(tmp_path, SMALL, "workers=0")
    assert record["hardware"]["torch"] == torch.__version__
    assert "simulated" in record["data"]
    assert [row["name"] for row in record["results"]] == ["pointnet2", "sparse"]
    parts = "loading,preprocessing,geometry,backbone,voting,context,stage 1,stage 2,stage 3,NMS"
    for row in record["results"]:
        assert 0 < row["latency_median_ms"] <= row["latency_p95_ms"]
        assert row["inference_scenes_per_s"] > 0 and row["training_scenes_per_s"] > 0
        assert list(row["parts_ms"]) == [*parts.split(","), "other"]
        assert all(row["parts_ms"][part] > 0 for part in parts.split(","))
    printed = capsys.readouterr().out
    assert "* Untrained" in printed and "Beyond the paper, in sparse" in printed
    assert run_tool("bench", [*QUICK, SMALL, f"out={tmp_path}"]) == 2
    assert json.loads((tmp_path / "models.json").read_text()) == record


def test_a_checkpoint_is_scored_as_eval_scores_it_and_timed_as_users_call_it(tmp_path):
    data = "data.points=20000", "data.val_rooms=2", "data.max_area=20"
    settings = "checkpoint=pretrained", "scenes=1", "rounds=1", "seconds=0", "training=false"
    assert run_tool("bench", [*data, *settings, f"out={tmp_path}"]) == 0
    assert run_tool("eval", [*data, settings[0], f"out={tmp_path}"]) == 0
    (row,) = json.loads((tmp_path / "models.json").read_text())["results"]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert row["accuracy"]["mAP@0.25"] == metrics["mAP@0.25"] > 0
    assert row["detector_ms"] > 0 and row["command_s"] > 0


def test_the_dense_head_is_timed_on_both_backbones(tmp_path):
    for row in bench(tmp_path, SMALL, "model=dense", "workers=0")["results"]:
        assert row["parts_ms"]["head"] > 0 and row["training_scenes_per_s"] > 0
        assert row["accuracy"] is None
    assert (
        len(bench(tmp_path, SMALL, "model=dense", "sizes=[500]", suite="scaling")["results"]) == 2
    )


def test_checkpoints_bring_their_own_architecture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = cases("backbone=pointnet2", "model=votenet")["pointnet2"].model
    model.save(tmp_path / "same")
    model.network.description["classes"].reverse()
    model.save(tmp_path / "$[red]^$")
    same, other = bench(tmp_path, "checkpoint=same,$[red]^$", "workers=1")["results"]
    assert same["trained"] and same["points"] == 600 and "stage 1" not in same["parts_ms"]
    assert same["parameters"] == sum(weight.numel() for weight in model.network.parameters())
    assert same["training_scenes_per_s"] > 0 and other["training_scenes_per_s"] is None
    printed = capsys.readouterr().out
    assert "$[red]^$" in printed and "Untrained" not in printed


@pytest.mark.parametrize("spelling", ["batch_sizes=[1, 3]", "train.batch_size=1,3"])
def test_a_list_gives_a_case_for_each_value(spelling):
    found = cases("backbone=sparse", "model=votenet", spelling)
    sizes = {name: case.config.train.batch_size for name, case in found.items()}
    assert sizes == {"sparse batch_size=1": 1, "sparse batch_size=3": 3}


def test_a_backbone_setting_reaches_the_backbones_that_have_it():
    found = cases("model=votenet", "backbone.voxel=0.1,0.2", "backbone.depths=[1,0,0]")
    assert list(found) == ["pointnet2", "sparse voxel=0.1", "sparse voxel=0.2"]
    backbone = found["sparse voxel=0.2"].model.network.backbone
    assert backbone.voxel == 0.2 and [len(down.blocks) for down in backbone.encoder] == [1, 0, 0]


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("suite=modles", "modles"),
        ("backbone=pointnet3", "choose from"),
        ("backbone=", "missing"),
        ("backbone.voxle=1", "voxle"),
        ("precision=fp16", "'fp32' or 'bf16'"),
        ("batch_size=0", "greater than or equal to 1"),
        ("rounds=0", "greater than or equal to 1"),
        ("round=2", "round"),
        ("sizes=[0]", "sizes"),
        ("device=cpu,cuda", "share"),
        ("checkpoint=nowhere", "nowhere"),
        ("sparse", "key=value"),
    ],
)
def test_a_mistake_is_one_line(setting, named, tmp_path, capsys):
    assert run_tool("bench", [*TINY, f"out={tmp_path / 'out'}", setting]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line and not (tmp_path / "out").exists()


def test_scaling_covers_every_size(tmp_path):
    rows = bench(tmp_path, SMALL, "model=votenet", "sizes=[3000,500]", suite="scaling")["results"]
    assert [(row["name"], row["points"]) for row in rows] == [
        (name, size) for size in (500, 3000) for name in ("pointnet2", "sparse")
    ]
    assert all(row["median_ms"] > 0 for row in rows)


def test_every_version_of_every_operator_agrees(tmp_path):
    rows = bench(tmp_path, "device=cpu", "input.points=300", "backbone=sparse", suite="operators")[
        "results"
    ]
    timed = {(row["operator"], row["version"]) for row in rows if row["median_ms"] > 0}
    assert timed >= {(name, version) for name in contests.CONTESTS for version in ("ours", "plain")}
    assert ("ball query", "scipy") in timed
    if find_spec("MinkowskiEngine"):
        assert ("sparse backbone, with backward", operators.PASSIVE) in timed


def test_a_wrong_answer_is_not_timed(tmp_path, monkeypatch, capsys):
    def wrong_ball(points):
        contest = contests.ball_query(points)
        return contest._replace(peers={"scipy": lambda: ball_query(points, points, 0.3, 64)})

    def wrong_sample(points):
        return contests.sampling(points)._replace(peers={"scipy": lambda: torch.arange(600)})

    monkeypatch.setattr(operators, "CONTESTS", {"ball": wrong_ball, "sample": wrong_sample})
    rows = bench(tmp_path, SMALL, "device=cpu", suite="operators", status=1)["results"]
    assert [row["median_ms"] is None for row in rows] == [False, False, True] * 2
    assert "DISAGREES" in capsys.readouterr().out


def test_scaling_is_reported_where_memory_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr("sparse_cmr3d.bench.scaling.peak_megabytes", lambda *_: None)
    record = bench(tmp_path, SMALL, "backbone=sparse", "sizes=[500]", suite="scaling")
    assert [row["peak_mb"] for row in record["results"]] == [None]
