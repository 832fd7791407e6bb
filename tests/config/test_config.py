import subprocess
import sys

import hydra
import pytest
import yaml
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra

from sparse_cmr3d import build_model
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.config.compose import Source, compose


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("train", "backbone=pointnet", "pointnet2, pointnet2x4, sparse"),
        ("train", "train.epoch=3", "did you mean train.epochs"),
        ("train", "train.epochs=many", "train.epochs should be a valid integer"),
        ("train", "train.batch_size=0", "greater than or equal to 1"),
        ("train", "model.gcm=maybe", "model.gcm should be a valid boolean"),
        ("train", "train.threshold=50", "less than or equal to 1, not 50"),
        ("train", "backbone.neighbors=[8,8,8,0.5]", "neighbors[3] should be a valid integer"),
        ("train", "loss.stages.match_classes=[1]", "match_classes[1] is missing"),
        ("train", "train.epochs=${epochs}", "'epochs' not found"),
        ("train", "model=null", "model=null: name one"),
        ("train", "backbone.radii=[1] data.train_rooms=1", "one entry a level"),
        ("train", "model.stage.radius=0", "greater than 0"),
        ("train", "+input.colour=true data.train_rooms=1", "colour"),
        ("train", "model.thresholds=[0.5,55]", "thresholds[1] should be less than or equal to 1"),
        ("train", "model.voting.groups=0", "greater than or equal to 1"),
        ("train", "augment.flip=50", "less than or equal to 1"),
        ("train", "train=null", "train should be an object"),
        ("train", "init=pretrained seeds.count=64", "keeps its seeds"),
        ("train", "-m --cfg seed=0,1", "one run"),
        ("train", "precision=fp16", "'fp32' or 'bf16'"),
        ("train", "device=gpu", "cannot use device gpu"),
        ("train", "epochs", "key=value"),
        ("train", "seed=1,2", "--multirun"),
        ("train", "data=scannet", "data.root=DIR"),
        ("train", "data=scannet data.root=/no/where", "/no/where"),
        ("train", "init=/no/model.safetensors", "no such model file"),
        ("train", "backbone.seeds=77 data.train_rooms=1", "seeds=77"),
        ("train", "~train.epochs", "train.epochs is missing"),
        ("train", "-cn eval", "`config` among its defaults"),
        ("train", "recipe=finetune", "give init="),
        ("train", "data.val_split=test", "data.val_split should be 'val'"),
        ("train", "-m model=votenet,dense train.epochs=1,-1", "train.epochs should be greater"),
        ("eval", "split=val", "checkpoint=FILE"),
        ("eval", "checkpoint=x input.points=5", "come from the model file"),
        ("eval", "checkpoint=x experiment=quickstart", "for training"),
        ("eval", "predictions=x model.quality_power=0", "no model to change"),
        ("convert", "/no/votenet.pth --out x", "/no/votenet.pth"),
    ],
)
def test_a_mistake_is_one_clear_line(tool, arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("sparse_cmr3d.training.loop.Loop.run")  # a miss must not train for days
    assert run_tool(tool, arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flag", ["--cfg", "--cfg job"])
def test_cfg_prints_the_overrides_that_follow_it(flag, capsys):
    assert run_tool("train", f"{flag} backbone=sparse".split()) == 0
    assert "SparseUNet" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: {epoch: 3}", "did you mean train.epochs"),
        ("trian: {epochs: 3}", "no setting 'trian'"),
        ("train: {epochs: 2.5}", "train.epochs should be a valid integer"),
        ("schedule: {rate: .nan}", "schedule.rate should be a finite number"),
        ("loss: {stages: {wieght: 1}}", "did you mean loss.stages.weight"),
        ("augment: {flip: often}", "augment.flip should be a valid number"),
        ("data: {_target_: nowhere.Scans}", "cannot find nowhere.Scans"),
        ("train: [1", "mine.yaml"),
    ],
)
def test_a_yaml_file_is_checked_like_the_command_line(text, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr("sparse_cmr3d.training.loop.Loop.run")
    (tmp_path / "mine.yaml").write_text(f"defaults: [config, _self_]\n{text}")
    assert run_tool("train", ["--config-dir", str(tmp_path), "--config-name", "mine"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_primary_config_of_ones_own_may_use_resolvers(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LENGTH", "7")
    (tmp_path / "mine.yaml").write_text(
        "defaults: [config, {override model: dense}, _self_]\n"
        "out: runs/${hydra:runtime.choices.model}_${now:%Y}\n"
        "length: ${oc.decode:${oc.env:LENGTH}}\ntrain:\n  epochs: ${length}"
    )
    config = Source("mine", tmp_path).compose([])
    assert config.out.startswith("runs/dense_2") and config.train.epochs == 7
    assert run_tool("train", f"-cd {tmp_path} -cn mine --cfg job --resolve -p train".split()) == 0
    assert yaml.safe_load(capsys.readouterr().out)["epochs"] == 7


@pytest.mark.parametrize("path", ["r/${x}", "l'été, 1", "a\\${b}\\", "2024", "[a]=b"])
def test_a_path_is_taken_as_typed(path):
    assert compose(f"out={path}").out == path


@pytest.mark.parametrize("table", ["table1", "table4", "table5", "table6"])
def test_a_table_names_each_of_its_rows_and_has_no_extras(table):
    config = Source().load([f"experiment={table}"])
    rows = config.hydra.sweeper.params.row.split(",")
    assert rows == list(config.sweep.rows) and set(rows) <= set(Source().options("row"))
    assert not any(compose(f"experiment={table}", f"row={rows[-1]}").switches.values())


@pytest.mark.parametrize("experiment", ["quickstart", "pretrained"])
def test_a_preset_leaves_other_data_and_schedules_alone(experiment):
    others = "data=scannet", "recipe=paper"
    ours, usual = (compose(f"experiment={name}", *others) for name in (experiment, "null"))
    assert (ours.data, ours.schedule) == (usual.data, usual.schedule)


def test_build_model_leaves_a_callers_hydra_alone(tmp_path):
    with initialize_config_dir(str(tmp_path), "theirs", version_base="1.2"):
        theirs = GlobalHydra.instance().hydra
        assert len(build_model("model=h3dnet").head.stages) == 1
        assert GlobalHydra.instance().hydra is theirs
        assert hydra.compose(return_hydra_config=True).hydra.job.name == "theirs"
        assert str(hydra.version.getbase()) == "1.2"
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
