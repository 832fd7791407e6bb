import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from rich.console import Console
from training_support import Blocks

from sparse_cmr3d import box_iou
from sparse_cmr3d.cli import run_tool
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.suppression import Protocol
from sparse_cmr3d.structures.boxes import fit_boxes
from sparse_cmr3d.structures.detections import Prediction
from sparse_cmr3d.structures.frame import Frame
from sparse_cmr3d.training.evaluation import evaluate, rescore

PAPER = Protocol("paper", min_points=0, nms_iou_at_50=0.5)
COUNTS = (4, 0, 9, 1, 6)


def guess(samples):
    """Two stages of boxes around a sample's first points: another draw gives other boxes."""
    points = torch.tensor(np.stack([sample.points for sample in samples]))
    noise = (points[:, 100:200, :2] * 1000).frac().abs()
    objectness = noise[..., 0] ** 2
    scores = torch.stack([noise[..., 1], 1 - noise[..., 1], noise[..., 0] / 2], -1)
    stages = []
    for size in (1.0, 0.6):
        boxes = torch.nn.functional.pad(points[:, :100], (0, 4), value=size)
        boxes[..., :2] += 0.7 * ((boxes[..., :2] / 1.3).round() * 1.3 - boxes[..., :2])
        boxes[..., 2], boxes[..., 6] = 0.32, 0
        stages.append(Prediction(boxes, objectness, scores * objectness[..., None]))
    return points, stages


def run(scenes, predict=guess, **options):
    options = {"preprocess": Preprocess(500), "classes": scenes.classes, "threshold": 0.5} | options
    return evaluate(predict, scenes, **options)


def final(evaluation):
    return {
        key: value for key, value in evaluation.metrics.items() if key not in ("per_stage", "model")
    }


class Reversed(Blocks):
    def __getitem__(self, index):
        return super().__getitem__(len(self) - 1 - index)


class InMapCoordinates(Blocks):
    def __getitem__(self, index):
        frame = Frame("y", "mm", (4.1e8, 2e4, -5.6e9), 0.6)
        return replace(super().__getitem__(index), frame=frame)


def test_only_the_seed_changes_the_numbers():
    state = torch.get_rng_state()
    metrics = run(Blocks(COUNTS)).metrics
    assert torch.equal(state, torch.get_rng_state())
    assert 0 < metrics["mAP@0.5"] < metrics["mAP@0.25"] < 100
    assert run(Reversed(COUNTS)).metrics == metrics
    assert run(Blocks(COUNTS), batch_size=3, workers=1).metrics == metrics
    assert run(Blocks(COUNTS), seed=1).metrics["mAP@0.25"] != metrics["mAP@0.25"]


def test_metrics_json(tmp_path):
    evaluation = run(Blocks(COUNTS))
    evaluation.save(tmp_path, predictions=False, report=False)
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["metrics.json"]
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert (metrics["data"], metrics["protocol"]["name"]) == ("blocks", "votenet")
    assert metrics["per_class"]["a"]["objects"] == 11 and metrics["per_class"]["c"] is None
    proposals, last = metrics["per_stage"].values()
    assert proposals["mAP@0.5"] < last["mAP@0.5"] == metrics["mAP@0.5"]
    assert evaluation.scalars()["mAP@0.5/proposals"] == proposals["mAP@0.5"]
    calibrated = evaluation.at_threshold(evaluation.best_threshold()).metrics
    assert calibrated["m-RMSE"] < metrics["m-RMSE"]


def test_the_papers_second_suppression_serves_map_at_50_alone():
    twice = run(Blocks(COUNTS), protocol=PAPER).metrics
    tight = run(Blocks(COUNTS), protocol=Protocol(min_points=0)).metrics
    loose = run(Blocks(COUNTS), protocol=replace(PAPER, nms_iou=0.5)).metrics
    assert twice["mAP@0.5"] == loose["mAP@0.5"] != tight["mAP@0.5"]
    for key in ("mAP@0.25", "m-RMSE"):
        assert twice[key] == tight[key] != loose[key]


@pytest.mark.parametrize("protocol", [Protocol(), PAPER])
@pytest.mark.parametrize("kind", [Blocks, InMapCoordinates])
def test_saved_predictions_score_the_same(tmp_path, kind, protocol):
    scenes = kind(COUNTS, oriented=kind is InMapCoordinates)
    evaluation = run(scenes, protocol=protocol)
    evaluation.save(tmp_path, report=False)
    assert final(rescore(tmp_path, scenes)) == final(evaluation)
    assert final(rescore(tmp_path / "predictions", scenes, protocol)) == final(evaluation)
    assert final(rescore(tmp_path, scenes, threshold=0.8)) == final(evaluation.at_threshold(0.8))
    counts = [json.loads(path.read_text())["counts"] for path in tmp_path.glob("*/*.json")]
    assert sum(c.get("a", 0) for c in counts) == evaluation.metrics["per_class"]["a"]["counted"]


def test_predictions_are_not_passed_off_as_another_protocols(tmp_path):
    run(Blocks(COUNTS), protocol=PAPER).save(tmp_path, report=False)
    with pytest.raises(InputError, match="paper"):
        rescore(tmp_path, Blocks(COUNTS), Protocol())
    run(Blocks(COUNTS[:2])).write(tmp_path, predictions=True, report=False)
    with pytest.raises(InputError, match=r"block2\.json: saved under another protocol"):
        rescore(tmp_path, Blocks(COUNTS))


def write_labels(folder, scenes, extra=()):
    for index in range(len(scenes)):
        boxes, labels = scenes.objects(index)
        objects = [
            {"label": scenes.classes[label], "center": box[:3], "size": box[3:6], "score": 0.3}
            for box, label in zip(boxes.tolist(), labels, strict=True)
        ]
        content = {"objects": objects + [objects[0] | more for more in extra if objects]}
        (folder / f"block{index}.json").write_text(json.dumps(content))


def test_plain_files_are_scored_and_counted_as_listed(tmp_path):
    scenes = Blocks(COUNTS)
    write_labels(tmp_path, scenes, [{"label": "lamp"}])
    metrics = rescore(tmp_path, scenes).metrics
    assert (metrics["mAP@0.5"], metrics["m-RMSE"]) == (pytest.approx(100), 0)
    assert metrics["protocol"] is None and metrics["classes_not_in_data"] == ["lamp"]

    write_labels(tmp_path, scenes, [{"score": 0.3}])
    duplicated = rescore(tmp_path, scenes).metrics["per_class"]["a"]
    assert (duplicated["counted"], duplicated["AP@0.5"]) == (15, pytest.approx(100 * 11 / 15))


class Tiled(Blocks):
    def __getitem__(self, index):
        return replace(super().__getitem__(index), name=f"block0@{index}")

    def whole(self):
        return Blocks([sum(self.counts)])


def test_a_large_scan_is_scored_whole_or_in_tiles_as_its_files_were_written(tmp_path):
    scenes = Tiled([2, 3])
    write_labels(tmp_path, scenes.whole())
    metrics = rescore(tmp_path, scenes).metrics
    assert (metrics["scenes"], metrics["mAP@0.5"]) == (1, pytest.approx(100))
    evaluation = run(scenes)
    evaluation.save(tmp_path, report=False)
    assert final(rescore(tmp_path, scenes)) == final(evaluation)


def test_missing_predictions_are_named(tmp_path):
    write_labels(tmp_path, Blocks(COUNTS[:3]))
    with pytest.raises(InputError, match=r"block3\.json: no such file: 2 of the data's 5"):
        rescore(tmp_path, Blocks(COUNTS))
    with pytest.raises(InputError, match="nowhere: no such folder"):
        rescore(tmp_path / "nowhere", Blocks(COUNTS))


def test_classes_are_matched_by_name():
    def reordered(samples):
        points, stages = guess(samples)
        return points, [
            stage._replace(class_scores=stage.class_scores.flip(-1)) for stage in stages
        ]

    same = run(Blocks(COUNTS)).metrics
    assert run(Blocks(COUNTS), reordered, classes="cba").metrics == same
    partly = run(Blocks(COUNTS), classes="axc").metrics
    assert (partly["classes_not_in_model"], partly["classes_not_in_data"]) == (["b"], ["x"])
    assert partly["per_class"]["a"]["counted"] == same["per_class"]["a"]["counted"]
    assert partly["per_class"]["b"]["AP@0.25"] == 0
    with pytest.raises(InputError, match="x, y, z, and the data has none of them: a, b, c"):
        run(Blocks(COUNTS), classes="xyz")


def test_merged_classes_add_up_and_spellings_do_not_matter():
    def predict(samples):
        boxes = torch.tensor(scenes.objects(0)[0])[None]
        scores = torch.tensor([[[0.3, 0.25, 0.4, 0], [0, 0, 0.9, 0], [0.1, 0, 0, 0.8]]])
        points = torch.tensor(samples[0].points)[None]
        return points, [Prediction(boxes, torch.ones(1, 3), scores)]

    scenes = Blocks([3], classes=("otherfurniture", "night_stand"))
    result = run(scenes, predict, classes=("bin", "radiator", "night stand", "lamp"))
    scores = result.final.outcomes[0].found.class_scores
    np.testing.assert_allclose(scores, [[0.55, 0.4], [0, 0.9]], atol=1e-6)
    metrics = result.metrics
    assert (metrics["classes_not_in_model"], metrics["classes_not_in_data"]) == ([], ["lamp"])
    assert result.final.pairs(0).tolist() == [0, 1] and metrics["F1"] == pytest.approx(80)


def test_an_oriented_model_is_scored_upright_on_upright_data():
    class Upright(Blocks):
        def __getitem__(self, index):
            scene = turned[index]
            return replace(scene, boxes=fit_boxes(scene.points, scene.instances, np.zeros(9)))

    def predict(samples):
        boxes, labels = map(torch.tensor, turned.objects(0))
        prediction = Prediction(boxes[None], torch.ones(1, 9), torch.eye(3)[labels][None])
        return torch.tensor(samples[0].points)[None], [prediction]

    turned, scenes = Blocks([9], 6000, oriented=True), Upright([9])
    found = run(scenes, predict, preprocess=Preprocess(6000)).final.outcomes[0].found
    assert (box_iou(found.boxes, scenes.objects(0)[0]).diagonal() > 0.85).all()
    assert not found.boxes[:, 6].any()


def test_other_codes_class_names_and_a_threshold_on_bare_scores(tmp_path):
    write_labels(tmp_path, Blocks(COUNTS, classes=("garbagebin", "showercurtrain")))
    scenes = Blocks(COUNTS, classes=("otherfurniture", "shower curtain"))
    listed, cut = (rescore(tmp_path, scenes, threshold=t).metrics for t in (None, 0.5))
    assert (listed["mAP@0.5"], listed["F1"], listed["threshold"]) == (pytest.approx(100), 100, 0)
    assert (cut["mAP@0.5"], cut["F1"], cut["threshold"]) == (pytest.approx(100), 0, 0.5)


def test_two_sets_side_by_side_and_no_result_or_label_is_replaced(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sparse_cmr3d.training.score.build_scenes", lambda *_: Blocks(COUNTS))
    monkeypatch.setattr("sparse_cmr3d.reports.evaluation.save_report", lambda *_: None)
    monkeypatch.setattr("sparse_cmr3d.training.results.Evaluation.picture", lambda *_: None)
    for name, extra in (("a", []), ("b", [{}])):
        (tmp_path / name).mkdir()
        write_labels(tmp_path / name, Blocks(COUNTS), extra)
    for _ in range(2):  # its own results it may renew
        assert run_tool("eval", ["predictions=a,b", "out=both"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["F1", "100.0", "90.9", "-9.1"] in rows  # 20 objects, and 4 boxes too many
    assert json.loads((tmp_path / "both/2-b/metrics.json").read_text())["model"] == "b"
    assert run_tool("eval", ["predictions=b", "out=both/1-a"]) == 2

    (tmp_path / "a").rename(tmp_path / "predictions")
    labels = (tmp_path / "predictions/block0.json").read_bytes()
    assert run_tool("eval", ["checkpoint=pretrained", "out=."]) == 2
    assert "block0.json was edited" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"block0\.json"):
        run(Blocks(COUNTS)).save(tmp_path)
    assert (tmp_path / "predictions/block0.json").read_bytes() == labels


def test_every_proposal_filtered_out(tmp_path):
    evaluation = run(Blocks([2]), protocol=Protocol(min_objectness=1))
    evaluation.save(tmp_path)
    assert (evaluation.metrics["mAP@0.25"], evaluation.metrics["m-RMSE"]) == (0, 1)
    saved = json.loads((tmp_path / "predictions/block0.json").read_text())
    assert (saved["objects"], saved["counts"]) == ([], {})
    assert final(rescore(tmp_path, Blocks([2]))) == final(evaluation)


def test_a_workers_error_is_one_line_that_names_the_scene():
    with pytest.raises(InputError, match=r"^block0: the model takes colour[^\n]*$"):
        run(Blocks(COUNTS), preprocess=Preprocess(500, color=True), workers=1)


def test_the_table_and_the_report_keep_names_as_text(tmp_path):
    names = ("<script>x</script>", "$\\frac{$ [red]é", "absent class")
    evaluation = run(Blocks(COUNTS[:2], classes=names))
    console = Console(width=80, record=True)
    console.print(evaluation.table())
    rows = console.export_text().splitlines()
    for name in names:
        assert any(row.startswith(name) for row in rows)
    assert f"{evaluation.metrics['mAP@0.25']:.1f}" in next(r for r in rows if r.startswith("mean"))

    evaluation.save(tmp_path)
    page = (tmp_path / "report/index.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and page.count("<img") == 3
    for path in (tmp_path / "report").glob("*.png"):
        assert len(Image.open(path).getcolors(1 << 24)) > 20
