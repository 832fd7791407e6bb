import pytest
import torch

from sparse_cmr3d.config.build import build
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.suppression import Protocol, suppress
from sparse_cmr3d.structures.detections import Prediction

# Unit cubes along x: (x, objectness, top class).
ROWS = [
    (0.4, 0.8, 0),  # IoU 0.43 with the next
    (0.0, 0.9, 0),
    (0.1, 0.7, 1),  # overlaps both, and is of another class
    (5.0, 0.99, 0),  # holds 4 points
    (5.2, 0.6, 0),  # holds 5, and lies under the one before
    (9.0, 0.04, 0),
]
POINTS = [0.2] * 5 + [5.0] * 4 + [5.6] + [9.0] * 5


def kept(protocol, rows=ROWS):
    x, objectness, label = torch.tensor(rows).T
    boxes = torch.tensor([0.0, 0, 0, 1, 1, 1, 0]).repeat(len(rows), 1)
    boxes[:, 0] = x
    scores = (0.2 + 0.6 * torch.eye(2)[label.long()]) * objectness[:, None]
    points = torch.tensor(POINTS)[:, None] * torch.tensor([1, 0, 0])
    prediction = Prediction(boxes[None], objectness[None], scores[None])
    (found,) = suppress(prediction, points[None], ("chair", "table"), protocol)
    assert found.class_scores.max(1) == pytest.approx(0.8 * found.objectness)
    return [round(float(x), 1) for x in found.boxes[:, 0]]


def test_votenet_drops_empty_boxes_before_they_can_suppress_others():
    assert kept(Protocol()) == [0.0, 0.1, 5.2]


def test_empty_boxes_can_be_kept_and_suppression_loosened():
    assert kept(Protocol(min_points=0)) == [5.0, 0.0, 0.1]
    assert kept(Protocol(nms_iou=0.5)) == [0.0, 0.4, 0.1, 5.2]


def test_a_box_that_is_not_finite_is_dropped():
    rows = [(float("nan"), 0.9, 1), (3.0, float("nan"), 0), (0.0, 0.8, 0)]
    assert kept(Protocol(min_points=0), rows) == [0.0]


def test_the_configured_protocols():
    assert build("protocol", compose().protocol) == Protocol()
    paper = build("protocol", compose("protocol=paper").protocol)
    assert (paper.min_points, paper.nms_iou, paper.nms_iou_at_50) == (0, 0.25, 0.5)


@pytest.mark.parametrize("setting", [{"nms_iou": 25}, {"min_objectness": "a"}, {"min_points": -1}])
def test_a_senseless_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Protocol(**setting)
