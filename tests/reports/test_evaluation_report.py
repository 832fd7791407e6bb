import re

import numpy as np
import pytest

from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.metrics.confusion import confusion
from sparse_cmr3d.metrics.scores import Outcome, Scores
from sparse_cmr3d.reports.evaluation import draw_comparison, save_report
from sparse_cmr3d.structures.detections import Detections

CLASSES = ("chair", "<i>desk", "table", "bed")


def boxes_at(*places):
    return np.float32([[x, 0, 0.5, 1, 1, 1, 0] for x in places]).reshape(-1, 7)


def outcome(true_places, true_labels, places, labels, scores):
    table = np.eye(len(CLASSES), dtype=np.float32)[labels] * np.float32(scores)[:, None]
    found = Detections(boxes_at(*places), np.float32(scores), table, CLASSES)
    return Outcome(boxes_at(*true_places), np.array(true_labels, int), found, found)


# A chair that is found twice, a desk that is called a table, a table whose box is not counted, and
# a table where there is nothing.
OFFICE = outcome(
    (0, 3, 6), [0, 1, 2], (0, 0.1, 3, 6, 9), [0, 0, 2, 2, 2], (0.9, 0.8, 0.9, 0.2, 0.7)
)


def test_the_confusion_of_a_scene_worked_out_on_paper():
    empty = outcome((), [], (), [], ())
    assert confusion(Scores([OFFICE, empty], CLASSES, 0.5)).tolist() == [
        [1, 0, 0, 0, 0],
        [0, 0, 1, 0, 0],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 0, 0],
        [1, 0, 1, 0, 0],
    ]


@pytest.mark.parametrize("seed", range(5))
def test_every_object_and_every_counted_box_is_in_one_cell(seed):
    rng = np.random.default_rng(seed)
    truth, found = ((rng.uniform(0, 8, n), rng.integers(0, 4, n)) for n in (12, 20))
    scores = Scores([outcome(*truth, *found, rng.random(20))], CLASSES, 0.3)
    matrix = confusion(scores)
    assert matrix.sum(1)[:-1].tolist() == np.bincount(truth[1], minlength=4).tolist()
    assert matrix.sum(0)[:-1].tolist() == np.bincount(scores.counted_in(0).labels, None, 4).tolist()
    assert matrix.trace() == 12 - scores.mistakes(0)[0]


def test_the_report_leads_with_the_model_and_marks_each_mistake(tmp_path):
    scores = Scores([OFFICE], CLASSES, 0.5)
    points = np.random.default_rng(0).uniform((-1, -1, 0), (10, 1, 0), (500, 3)).astype("f4")
    scene = Scene("office", points, OFFICE.boxes, OFFICE.labels)
    figure = draw_comparison([(scene, scores.counted_in(0), scores.pairs(0))])
    marked = [text.get_text() for text in figure.texts if text.get_text()[:2].isupper()]
    assert sorted(marked) == [
        "FALSE chair 0.80",
        "FALSE table 0.70",
        "FALSE table 0.90",
        "MISSED <i>desk",
        "MISSED table",
    ]

    metrics = {
        "model": "runs/<mine>",
        "data": "an office\udcff",
        "scenes": 1,
        "protocol": None,
        "threshold": 0.5,
        **scores.means,
        "F1": scores.f1,
        "classes_not_in_model": [],
        "classes_not_in_data": [],
        "per_class": scores.per_class,
        "per_stage": {"final": scores.means},
    }
    save_report(tmp_path, metrics, scores, figure)
    page = (tmp_path / "index.html").read_text("utf-8")
    assert "<i>" not in page and "<mine>" not in page
    text = " ".join(re.sub("<[^>]*>", " ", page.partition("<body>")[2]).split())
    # The AP of the three classes is 100, 0 and a third of 100.
    assert text.startswith(
        "runs/&lt;mine&gt; mAP@0.25 44.4 mAP@0.5 44.4 F1 28.6 Missed objects 2 False boxes 3"
    )
    assert "table 1 1 2 33.3" in text and "in no mean: bed." in text
    assert "&lt;i&gt;desk is taken for table (1)." in text
