import math

import numpy as np
import pytest

from sparse_cmr3d.metrics.scores import Outcome, Scores
from sparse_cmr3d.structures.detections import Detections

CLASSES = ("chair", "table", "sofa")


def cubes(xs):
    return np.array([[x, 0, 0, 1, 1, 1, 0] for x in xs], np.float32).reshape(-1, 7)


def outcome(objects, found):
    """Unit cubes along x. An object is (x, label), a detection (x, label, score)."""
    xs, labels = np.reshape(objects, (-1, 2)).T
    at, top, scores = np.reshape(found, (-1, 3)).T
    boxes = Detections(cubes(at), scores, np.eye(3)[top.astype(int)] * scores[:, None], CLASSES)
    return Outcome(cubes(xs), labels.astype(int), boxes, boxes)


def chairs(objects, found):
    scene = outcome([(x, 0) for x in objects], [(x, 0, score) for x, score in found])
    return Scores([scene], CLASSES, 0.5).per_class["chair"]


def test_average_precision_worked_on_paper():
    # Right, wrong, a duplicate, right at IoU 0.43 only, right; one of four objects is never found.
    found = [(0, 0.9), (50, 0.8), (0.1, 0.7), (10.4, 0.6), (20, 0.5)]
    figures = chairs([0, 10, 20, 30], found)
    assert figures["AP@0.25"] == pytest.approx(100 * (1 + 3 / 5 + 3 / 5) / 4)
    assert figures["AP@0.5"] == pytest.approx(100 * (1 + 2 / 5) / 4)
    assert (figures["recall@0.25"], figures["recall@0.5"]) == (75, 50)


def test_a_box_whose_best_object_is_taken_does_not_fall_back_on_another():
    assert chairs([0, 0.5], [(0, 0.9), (0.2, 0.8)])["AP@0.25"] == 50


def test_equal_scores_are_accepted_together():
    right, wrong = (0, 0.7), (9, 0.7)
    assert chairs([0], [right, wrong])["AP@0.25"] == chairs([0], [wrong, right])["AP@0.25"] == 50


def test_a_class_never_predicted_scores_zero_and_one_never_present_is_left_out():
    scores = Scores([outcome([(0, 0), (5, 1)], [(0, 0, 0.9), (5, 2, 0.9)])], CLASSES, 0.5)
    assert scores.per_class["table"]["AP@0.25"] == scores.per_class["table"]["recall@0.25"] == 0
    assert scores.per_class["sofa"] is None
    assert (scores.means["mAP@0.25"], scores.means["m-RMSE"]) == (50, 0.5)
    assert scores.mistakes(0) == (1, 1)


def test_data_with_no_objects_has_no_means():
    scores = Scores([outcome([], [(0, 0, 0.9)])], CLASSES, 0.5)
    assert set(scores.means.values()) == {None}
    assert scores.best_threshold() == 0.5


def test_counting_errors_worked_on_paper():
    # 3, 0 and 1 chairs, counted as 1, 1 and 1: a box at the threshold itself is not counted.
    scenes = [
        outcome([(0, 0), (2, 0), (4, 0)], [(0, 0, 0.9), (2, 0, 0.5)]),
        outcome([], [(0, 0, 0.9)]),
        outcome([(0, 0)], [(7, 0, 0.9)]),
    ]
    means = Scores(scenes, CLASSES, 0.5).means
    assert means["m-RMSE"] == pytest.approx(math.sqrt((4 + 1) / 3))
    assert means["m-nz-RMSE"] == pytest.approx(math.sqrt(4 / 2))
    assert means["m-rRMSE"] == pytest.approx(math.sqrt((4 / 4 + 1 / 1) / 3))
    assert means["m-nz-rRMSE"] == pytest.approx(math.sqrt(4 / 4 / 2))


@pytest.mark.parametrize(("false", "true"), [(0.3, 0.6), (0.993, 0.997)])
def test_the_best_threshold_lies_between_false_boxes_and_true_ones(false, true):
    scenes = [outcome([(0, 0), (2, 0)], [(0, 0, 1), (2, 0, true), (4, 0, false)])]
    threshold = Scores(scenes, CLASSES, 0.1).best_threshold()
    assert threshold == pytest.approx((false + true) / 2, abs=(true - false) / 4)
    assert Scores(scenes, CLASSES, threshold).means["m-RMSE"] == 0


def upright_iou(a, b):
    low = np.maximum(a[:3] - a[3:6] / 2, b[:3] - b[3:6] / 2)
    high = np.minimum(a[:3] + a[3:6] / 2, b[:3] + b[3:6] / 2)
    shared = (high - low).clip(min=0).prod()
    return shared / (a[3:6].prod() + b[3:6].prod() - shared)


def slow_average_precision(outcomes, label, iou):
    """PASCAL VOC's procedure, one detection at a time."""
    entries = [
        (score, scene, box)
        for scene, o in enumerate(outcomes)
        for box, score in zip(o.found.boxes, o.found.class_scores[:, label], strict=True)
    ]
    taken, precisions, hits = set(), [], []
    for rank, (_, scene, box) in enumerate(sorted(entries, key=lambda entry: -entry[0]), 1):
        objects = outcomes[scene].boxes[outcomes[scene].labels == label]
        best, which = max(((upright_iou(box, o), i) for i, o in enumerate(objects)), default=(0, 0))
        if best > iou and (scene, which) not in taken:
            taken.add((scene, which))
            hits.append(rank - 1)
        precisions.append(len(taken) / rank)
    total = sum((o.labels == label).sum() for o in outcomes)
    return 100 * sum(max(precisions[hit:]) for hit in hits) / total


def crowded_scenes(rng, decimals):
    outcomes = []
    for objects, boxes in [(0, 5), (6, 0), *rng.integers(5, 25, (6, 2))]:
        truth = np.c_[rng.uniform(0, 1.5, (objects, 3)), rng.uniform(0.6, 1, (objects, 3))]
        near = truth[rng.integers(objects, size=boxes)] if objects else np.ones((boxes, 6))
        near = np.pad(near + rng.normal(0, 0.1, near.shape), ((0, 0), (0, 1)))
        scores = rng.random((boxes, 3)).round(decimals)
        found = Detections(near, scores.max(1), scores, CLASSES)
        truth = np.pad(truth, ((0, 0), (0, 1)))
        outcomes.append(Outcome(truth, rng.integers(3, size=objects), found, found))
    return outcomes


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_equals_the_slow_procedure(seed):
    outcomes = crowded_scenes(np.random.default_rng(seed), decimals=12)
    per_class = Scores(outcomes, CLASSES, 0.5).per_class
    for label, name in enumerate(CLASSES):
        for iou in (0.25, 0.5):
            expected = slow_average_precision(outcomes, label, iou)
            assert 0 < expected < 100
            assert per_class[name][f"AP@{iou}"] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_no_order_of_scenes_or_tied_boxes_changes_a_bit(seed):
    rng = np.random.default_rng(seed)
    outcomes, shuffled = crowded_scenes(rng, decimals=1), []
    for index in rng.permutation(len(outcomes)):
        boxes, labels, found, _ = outcomes[index]
        found = found.select(rng.permutation(len(found)))
        shuffled.append(Outcome(boxes, labels, found, found))
    assert Scores(shuffled, CLASSES, 0.5).per_class == Scores(outcomes, CLASSES, 0.5).per_class
