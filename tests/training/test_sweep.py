import json
import os
import sys

import pytest

from sparse_cmr3d import InputError
from sparse_cmr3d.cli import run_tool

TINY = "experiment=quickstart model=dense input.points=500 train.batch_size=2 device=cpu"
DATA = "data.train_rooms=2 data.val_rooms=1 data.points=1000"


def sweep(out, *more):
    return run_tool("train", ["-m", *TINY.split(), *DATA.split(), f"out={out}", *more])


@pytest.fixture
def configs(monkeypatch):
    """Those of the runs, which are not trained: each scores its seed."""

    def finish(config):
        seen.append(config)
        if config.seed == 13:
            raise InputError("unlucky")
        scores = dict.fromkeys(("mAP@0.25", "mAP@0.5"), config.seed)
        return {"data": "rooms", "per_stage": {}, "switches": dict(config.switches), **scores}

    seen = []
    monkeypatch.setattr("sparse_cmr3d.training.sweep._finish", finish)
    monkeypatch.setenv("COLUMNS", "200")
    return seen


def test_a_table_runs_its_rows_and_shows_what_was_changed(configs, tmp_path, capsys):
    command = ["experiment=table6", "backbone=sparse", "seed=1,3", f"out={tmp_path}"]
    assert run_tool("train", command) == 0
    assert [len(config.model.thresholds) for config in configs] == [1, 1, 1, 1, 3, 3]
    assert all(config.backbone._target_.endswith("SparseUNet") for config in configs)
    assert configs[-1].out == str(tmp_path / "backbone=sparse,row=cmr3d/seed=3")
    out = " ".join(capsys.readouterr().out.split())
    assert "CMR3D backbone=sparse 3.0 (2.0 ± 1.4) 67.3 (66.5)" in out
    assert "Beyond the paper: nothing." in out and "like for like" not in out


def test_rows_with_other_switches_are_not_passed_off_as_alike(configs, tmp_path, capsys):
    assert run_tool("train", ["-m", "model.quality_power=0,0.5", f"out={tmp_path}"]) == 0
    out = capsys.readouterr().out
    assert "in model.quality_power=0.5: quality_power=0.5." in out and "not like for like" in out


def test_a_failed_run_is_one_line_after_the_others_table(configs, tmp_path, capsys):
    assert run_tool("train", ["-m", "seed=13,4", f"out={tmp_path}"]) == 2
    out, err = capsys.readouterr()
    assert "4.0" in out and err == "error: 1 of 2 runs failed, the first: unlucky\n"


def test_a_sweep_tabulates_its_runs_and_does_not_repeat_them(tmp_path, capsys):
    assert sweep(tmp_path, "seed=0,1") == 0
    first, second = (path.read_bytes() for path in tmp_path.glob("seed=*/model.safetensors"))
    assert first != second
    (tmp_path / "seed=1/metrics.json").unlink()
    capsys.readouterr()
    assert sweep(tmp_path, "seed=0,1") == 0
    out = capsys.readouterr().out
    assert "±" in out and out.count("Data:") == 1 and "from step 2" in out
    assert sweep(tmp_path, "seed=0,1", "schedule.rate=0.1") == 2
    assert "another schedule.rate" in capsys.readouterr().err


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local"])
def test_hydras_launchers_run_the_jobs(launcher, tmp_path, monkeypatch, capsys, peer):
    peer(f"hydra_plugins.hydra_{launcher.split()[0].removesuffix('_local')}_launcher")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    assert sweep(tmp_path, "seed=0,1", *f"hydra/launcher={launcher}".split()) == 0
    out = capsys.readouterr().out
    assert "2 seeds" in out and "Data:" not in out  # other processes trained them
    steps = [json.loads(path.read_text())["step"] for path in tmp_path.glob("seed=*/metrics.json")]
    assert steps == [2, 2]
