import json
import re
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from training_support import Blocks

from sparse_cmr3d import InputError, build_model
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.data.rooms import Rooms
from sparse_cmr3d.export import to_onnx
from sparse_cmr3d.export.inputs import network_input, shuffled, usable_rows
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.inference.suppression import VOTENET, distinct, suppress
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.models import Backbone, Head, Seeds
from sparse_cmr3d.ops import farthest_point_sample, gather_rows
from sparse_cmr3d.structures.detections import Prediction

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
# An export takes half a minute, so each file is put to several tests at once.


def sample_of(preprocess, rows):
    rows = rows if preprocess.voxel else rows[shuffled(len(rows)).numpy()]
    colored = rows.shape[1] > 3 and np.isfinite(rows).all()
    return preprocess(rows[:, :3], rows[:, 3:] / 255 if colored else None, None)


def assert_agrees_with_torch(session, model, rows, threshold):
    points, stages = Predictor(model, "cpu")([sample_of(model.preprocess, rows)])
    protocol = replace(VOTENET, min_objectness=threshold)
    (found,) = suppress(stages[-1], points[:, : len(rows)], model.classes, protocol)
    found = found.select(distinct(found))
    boxes, scores, labels = session.run(None, {"points": rows})
    assert len(found) >= 2
    np.testing.assert_array_equal(labels, found.labels)
    np.testing.assert_allclose(scores, found.objectness, atol=1e-3)
    np.testing.assert_allclose(boxes, found.boxes, atol=2e-3)


def test_the_built_in_model_runs_without_torch_as_the_page_says(tmp_path, capfd):
    assert run_tool("export", ["--out", str(tmp_path / "model.onnx"), "--threshold", "0.2"]) == 0
    file, model = onnx.load(tmp_path / "model.onnx"), ModelFile.pretrained()
    onnx.checker.check_model(file)
    assert [(each.domain, each.version) for each in file.opset_import] == [("", 18)]
    assert b"site-packages" not in file.SerializeToString()
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert "onnxruntime" not in capfd.readouterr().err  # it loads without a warning
    metadata = session.get_modelmeta().custom_metadata_map
    assert (tuple(json.loads(metadata["classes"])), metadata["threshold"]) == (model.classes, "0.2")

    scene, columns = Rooms("val")[0], session.get_inputs()[0].shape[1]
    room = np.hstack([scene.points, 255 * scene.colors], dtype=np.float32)
    rows = room[:, :columns].copy()
    assert_agrees_with_torch(session, model, rows, 0.2)
    colorless = rows[::3].copy()
    colorless[:, 3:] = np.nan
    assert_agrees_with_torch(session, model, colorless, 0.2)

    expected = session.run(None, {"points": rows})
    strays = np.full((3, columns), [[np.nan], [np.inf], [1e7]], np.float32)
    np.testing.assert_equal(session.run(None, {"points": np.vstack([strays, rows])}), expected)
    for nothing in (rows[:0], rows[:1], strays[:2]):
        assert [x.shape for x in session.run(None, {"points": nothing})] == [(0, 7), (0,), (0,)]

    np.save(tmp_path / "room.npy", room)
    page = (Path(__file__).parents[2] / "docs/export.md").read_text()
    lines = re.search(r"```python\n(.*?)```", page, re.S)[1]
    code = f"import sys; sys.modules.update(torch=None, sparse_cmr3d=None)\n{lines}"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    names = re.findall(r"^(.+) \d\.\d\d \[", printed, re.M)
    assert names == [model.classes[label] for label in expected[2]]


def test_the_papers_model_agrees_with_torch_on_fewer_and_more_points_than_it_draws():
    torch.manual_seed(0)
    network = build_model(
        *("input.points=1500", "model.proposals=24", "model.thresholds=[0.5]"),
        *("backbone.centers=[256,96,32]", "backbone.seeds=96", "backbone.width=32"),
        *("backbone.radii=[0.3,0.5,1]", "backbone.neighbors=[16,8,8]"),
        "backbone.widths=[[16,16,16],[16,16,16],[16,16,16]]",
        classes=["a", "b", "c"],
        oriented=True,
    )
    points = torch.from_numpy(Blocks([9], 1500)[0].points)[None]
    with torch.no_grad():
        for _ in range(20):  # until the norms have statistics, all boxes score alike
            network(points, points[..., 2:])
    model = ModelFile(network.eval(), threshold=0.05)
    session = onnxruntime.InferenceSession(to_onnx(model))
    for count in (700, 4000):
        assert_agrees_with_torch(session, model, Blocks([9], count)[0].points, 0.05)


class Spread(Backbone):
    def __init__(self, features, counts_in_python=False):
        super().__init__()
        self.width, self.counts_in_python = features, counts_in_python

    def forward(self, points, features, geometry):
        index = farthest_point_sample(points, 12)
        seeds = gather_rows(features, index)
        if self.counts_in_python:
            seeds = seeds / len(points[0])
        return Seeds(gather_rows(points, index), seeds, index)


class Cubes(Head):
    def forward(self, seeds):
        return seeds

    def predictions(self, seeds):
        boxes = torch.nn.functional.pad(seeds.position, (0, 4), value=0.9)
        scores = (seeds.feature + seeds.position[..., :2]).sigmoid()
        return [Prediction(boxes, scores.amax(-1), scores)]


def own_model(**settings):
    network = build_model("input.voxel=0.1", classes=["a", "b"])
    network.backbone, network.head = Spread(1, **settings), Cubes(network.head.spec)
    return ModelFile(network.eval(), threshold=0.3)


def test_a_head_and_a_backbone_from_outside_export():
    model = own_model()
    session = onnxruntime.InferenceSession(to_onnx(model))
    assert_agrees_with_torch(session, model, Blocks([4])[0].points, 0.3)


def test_code_that_cannot_be_traced_is_named():
    with pytest.raises(InputError, match=r"cannot be exported.*len\(points.*test_export.py"):
        to_onnx(own_model(counts_in_python=True))


@pytest.mark.parametrize("voxel", [None, 0.2])
@pytest.mark.parametrize("colors", ["none taken", "absolute", "relative", "relative, none given"])
@pytest.mark.parametrize("count", [1, 300, 2000])
def test_the_traceable_input_is_that_of_preprocess(voxel, colors, count):
    rows = np.random.default_rng(0).uniform(-1, 1, (count, 6)).astype(np.float32)
    rows[:, 3:] = np.nan if "given" in colors else 127 + 127 * rows[:, 3:]
    color = colors != "none taken"
    settings = {"points": 1000, "color": color, "floor_percentile": 3, "voxel": voxel}
    settings |= {"relative_color": "relative" in colors, "color_gain": 2.5}
    preprocess = Preprocess(**settings)
    assert asdict(preprocess) == settings  # a new setting must be mirrored, and tried here
    rows = rows[:, : 6 if color else 3]
    found = network_input(preprocess, torch.tensor(rows))
    for field, expected in zip(found, sample_of(preprocess, rows), strict=False):
        np.testing.assert_allclose(field, expected, atol=1e-4)


def test_a_room_in_map_coordinates_is_moved_near_the_origin():
    room = torch.rand(200, 3) * 4 + torch.tensor([90_000, -70_000, 30])
    rows, origin, occupied = usable_rows(torch.cat([torch.zeros(5, 3), room]))
    assert occupied and rows.abs().max() < 2100 and torch.equal(rows + origin, room)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "mine.onnx"], "another run's"),
        (["--out", "model.safetensors"], ".onnx file"),
        (["--out", "new.onnx", "--threshold", "2"], "from 0 to 1"),
        (["--out", "new.onnx", "--checkpoint", "absent"], "no such model file"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("mine.onnx").write_text("mine")
    assert run_tool("export", arguments) == 2
    assert message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.onnx": "mine"}
