"""From a network's boxes to the objects found."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.errors import InputError, check_fraction
from sparse_cmr3d.ops.boxes import count_points_in_boxes, nms, points_in_boxes
from sparse_cmr3d.structures.boxes import corners, fit_boxes
from sparse_cmr3d.structures.detections import Detections, Prediction

SAME_CLASS_IOU, OTHER_CLASS_IOU = 0.25, 0.5  # above which two boxes are one object, to a user
LEAST_THICKNESS = 0.1  # metres: lets two sightings of a thin door or picture overlap
FLOOR_CLEARANCE = 0.08  # metres
SQUARE = 0.1  # the sine of twice the yaw, below which a box is as good as upright


@dataclass(frozen=True)
class Protocol:
    """Which of a network's boxes are kept and scored. The defaults are VoteNet's."""

    name: str = "votenet"
    min_points: int = 5  # a box that holds fewer is dropped
    min_objectness: float = 0.05
    nms_iou: float = 0.25  # among boxes of the same top class
    nms_iou_at_50: float = 0.25  # takes its place for mAP@0.5 alone

    def __post_init__(self) -> None:
        if not isinstance(self.min_points, int) or self.min_points < 0:
            raise InputError(f"protocol.min_points is a count, not {self.min_points!r}")
        for field in ("min_objectness", "nms_iou", "nms_iou_at_50"):
            check_fraction(getattr(self, field), f"protocol.{field}")

    @property
    def suppresses_twice(self) -> bool:
        """Whether mAP@0.5 is scored on boxes of its own."""
        return self.nms_iou_at_50 != self.nms_iou


VOTENET = Protocol()


def suppress(
    prediction: Prediction, points: Tensor, classes: tuple[str, ...], protocol: Protocol = VOTENET
) -> list[Detections]:
    """Each scene's objects, the highest objectness first. ``points`` is (B, N, 3)."""
    return unpack(pack(prediction, keep_mask(prediction, points, protocol)), classes)


def keep_mask(prediction: Prediction, points: Tensor, protocol: Protocol = VOTENET) -> Tensor:
    """(B, P): the boxes that survive. Static shapes, and no wait for the device."""
    boxes, objectness, class_scores = prediction
    # A box suppresses only weaker ones, so the weakest can go before suppression as well as after.
    valid = objectness > protocol.min_objectness
    if protocol.min_points:
        valid &= count_points_in_boxes(points, boxes) >= protocol.min_points
    return nms(boxes, objectness, class_scores.argmax(-1), protocol.nms_iou, valid)


def pack(prediction: Prediction, keep: Tensor) -> Tensor:
    """(B, P, 8 + classes): all that the host needs, for one transfer. Objectness 0: dropped."""
    boxes, objectness, class_scores = prediction
    return torch.cat([boxes, (objectness * keep)[..., None], class_scores], -1).detach()


def unpack(packed: Tensor, classes: tuple[str, ...]) -> list[Detections]:
    """Fetch what `pack` made, and list each scene's boxes."""
    found = []
    for rows in packed.cpu().numpy():
        rows = rows[(rows[:, 7] > 0) & np.isfinite(rows).all(1)]
        every = Detections(rows[:, :7], rows[:, 7], rows[:, 8:], classes)
        found.append(every.select(np.argsort(-every.objectness, kind="stable")))
    return found


def distinct(found: Detections) -> np.ndarray:
    """(K,) false for a box that a surer one repeats: a desk as a table, or a picture 2 cm off."""
    fields = found.boxes, found.objectness, found.labels
    return distinct_mask(*(torch.tensor(field)[None] for field in fields))[0].numpy()


def distinct_mask(
    boxes: Tensor, scores: Tensor, labels: Tensor, valid: Tensor | None = None
) -> Tensor:
    """`distinct` for (B, K, 7) boxes, among the ``valid`` ones."""
    keep = nms(boxes, scores, torch.zeros_like(labels), OTHER_CLASS_IOU, valid)
    return nms(thickened(boxes), scores, labels, SAME_CLASS_IOU, keep)


def thickened(boxes: Tensor | np.ndarray) -> Tensor:
    """(..., 7) boxes, none of them thinner than `LEAST_THICKNESS`."""
    center, size, yaw = torch.as_tensor(boxes).float().split((3, 3, 1), -1)
    return torch.cat([center, size.clamp(min=LEAST_THICKNESS), yaw], -1)


def upright(prediction: Prediction, points: Tensor) -> Prediction:
    """For data whose boxes are upright: the upright box round the (B, N, 3) points in each box."""
    boxes = prediction.boxes.cpu().numpy().copy()
    wanted = prediction.objectness.cpu().numpy() > 0
    for scene, cloud, rows in zip(boxes, points.cpu(), wanted, strict=True):
        own = scene[rows]
        # The floor under a turned box would fill its corners.
        lift = np.minimum(FLOOR_CLEARANCE, own[:, 5] / 4)
        probe = own + np.outer(lift, (0, 0, 0.5, 0, 0, -1, 0)).astype(np.float32)
        point, box = points_in_boxes(cloud, torch.from_numpy(probe)).nonzero().T.numpy()
        fitted = fit_boxes(cloud.numpy()[point], box, np.zeros(len(own)))
        outline = corners(own)
        own[:, 3:5], own[:, 6] = np.ptp(outline[..., :2], axis=1), 0
        askew = np.abs(np.sin(2 * scene[rows, 6])) > SQUARE
        refit = np.ix_(askew & (np.bincount(box, minlength=len(own)) > 10), (0, 1, 3, 4))
        own[refit] = fitted[refit]
        scene[rows] = own
    return prediction._replace(boxes=torch.from_numpy(boxes).to(points.device))
