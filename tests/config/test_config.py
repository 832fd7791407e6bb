import subprocess
import sys

import pytest
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from sparse_cmr3d import build_model
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.config.compose import compose


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("train", "backbone=pointnet", "pointnet2, pointnet2x4, sparse"),
        ("train", "train.epoch=3", "did you mean train.epochs"),
        ("train", "train.epochs=many", "whole number"),
        ("train", "train.batch_size=0", "from 1 up"),
        ("train", "model.gcm=maybe", "true or false"),
        ("train", "train.threshold=50", "from 0 to 1"),
        ("train", "model.thresholds=[50,55]", "each entry a number from 0 to 1"),
        ("train", "backbone.neighbors=[8,8,8,0.5]", "each entry a whole number"),
        ("train", "model.voting.groups=0", "from 1 up"),
        ("train", "loss.stages.match_classes=[1]", "a list such as [0.3, 0.7]"),
        ("train", "train.epochs=${epochs}", "'epochs' not found"),
        ("train", "model=null", "model=null"),
        ("train", "backbone.radii=[1] data.train_rooms=1", "one entry a level"),
        ("train", "model.stage.radius=0 data.train_rooms=1", "above 0"),
        ("train", "+input.colour=true data.train_rooms=1", "colour"),
        ("train", "train=null", "set by parts"),
        ("train", "init=pretrained seeds.count=64", "keeps its seeds"),
        ("train", "-m --cfg seed=0,1", "one run"),
        ("train", "precision=fp16", "fp32 or bf16"),
        ("train", "device=gpu", "cannot use device gpu"),
        ("train", "epochs", "key=value"),
        ("train", "seed=1,2", "--multirun"),
        ("train", "data=scannet", "data.root=DIR"),
        ("train", "data=scannet data.root=/no/where", "/no/where"),
        ("train", "init=/no/model.safetensors", "no such model file"),
        ("train", "backbone.seeds=77 data.train_rooms=1", "seeds=77"),
        ("eval", "split=val", "checkpoint=FILE"),
        ("eval", "checkpoint=x input.points=5", "come from the model file"),
        ("eval", "checkpoint=x experiment=quickstart", "for training"),
        ("eval", "predictions=x model.quality_power=0", "no model to change"),
        ("convert", "/no/votenet.pth --out x", "/no/votenet.pth"),
    ],
)
def test_a_mistake_is_one_clear_line(tool, arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_tool(tool, arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flag", ["--cfg", "--cfg job"])
def test_cfg_prints_the_overrides_that_follow_it(flag, capsys):
    assert run_tool("train", f"{flag} backbone=sparse".split()) == 0
    assert "SparseUNet" in capsys.readouterr().out


def test_a_presets_seeds_are_a_list():
    assert compose("experiment=table6", "sweep.seeds=[0,7]").sweep.seeds == [0, 7]


@pytest.mark.parametrize("experiment", ["quickstart", "pretrained"])
def test_a_preset_leaves_other_data_and_schedules_alone(experiment):
    others = "data=scannet", "recipe=paper"
    ours, usual = (compose(f"experiment={name}", *others) for name in (experiment, "null"))
    assert (ours.data, ours.schedule) == (usual.data, usual.schedule)


def test_build_model_leaves_a_callers_hydra_alone(tmp_path):
    with initialize_config_dir(str(tmp_path), version_base=None):
        theirs = GlobalHydra.instance().hydra
        assert len(build_model("model=h3dnet").head.stages) == 1
        assert GlobalHydra.instance().hydra is theirs
    build_model("model=votenet")
    assert not GlobalHydra.instance().is_initialized()


def test_importing_changes_no_global_state():
    script = """
import logging, os, numpy, torch
def state():
    return (torch.get_num_threads(), torch.get_rng_state().tolist(), dict(os.environ),
            numpy.random.get_state()[1].tolist(), logging.root.level, list(logging.root.handlers))
before = state()
from sparse_cmr3d import Detector, box_iou, build_model
from sparse_cmr3d.losses import VoteNetLoss
assert state() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
