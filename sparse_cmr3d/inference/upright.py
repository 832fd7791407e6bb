"""An oriented model's boxes, for data whose own are upright."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.inference.instances import claims
from sparse_cmr3d.ops.boxes import points_in_boxes
from sparse_cmr3d.structures.boxes import corners, fit_boxes
from sparse_cmr3d.structures.detections import Detections, Prediction

FLOOR_CLEARANCE = 0.08  # metres
SQUARE = 0.1  # the sine of twice the yaw, below which a box is as good as upright
FEWEST = 10  # points that a box is fitted to


def upright(prediction: Prediction, points: Tensor) -> Prediction:
    """The upright box round the (B, N, 3) points in each box."""
    boxes = prediction.boxes.cpu().numpy().copy()
    wanted = prediction.objectness.cpu().numpy() > 0
    for scene, cloud, rows in zip(boxes, points.cpu(), wanted, strict=True):
        own = scene[rows]
        # The floor under a turned box would fill its corners.
        lift = np.minimum(FLOOR_CLEARANCE, own[:, 5] / 4)
        probe = own + np.outer(lift, (0, 0, 0.5, 0, 0, -1, 0)).astype(np.float32)
        point, box = points_in_boxes(cloud, torch.from_numpy(probe)).nonzero().T.numpy()
        fitted = fit_boxes(cloud.numpy()[point], box, np.zeros(len(own)))
        own = _outlines(own)
        askew = np.abs(np.sin(2 * scene[rows, 6])) > SQUARE
        refit = np.ix_(askew & (np.bincount(box, minlength=len(own)) > FEWEST), (0, 1, 3, 4))
        own[refit] = fitted[refit]
        scene[rows] = own
    return prediction._replace(boxes=torch.from_numpy(boxes).to(points.device))


def round_own_points(found: Detections, points: np.ndarray, votes: np.ndarray) -> Detections:
    """The upright box round the (N, 3) points that vote for each; if too few do, round itself."""
    boxes = _outlines(found.boxes)
    for box, (rows, claim) in zip(boxes, claims(points, found, votes), strict=True):
        if len(own := points[rows[claim > 0]]) > FEWEST:
            box[:] = fit_boxes(own, np.zeros(len(own), int), np.zeros(1))[0]
    return replace(found, boxes=boxes)


def _outlines(boxes: np.ndarray) -> np.ndarray:
    outlines = boxes.copy()
    outlines[:, 3:5], outlines[:, 6] = np.ptp(corners(boxes)[..., :2], axis=1), 0
    return outlines
