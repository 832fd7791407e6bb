"""Which of a scan's points belong to each object."""

import numpy as np
import torch

from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.detections import Detections

SLACK = 0.03  # metres round a box in which its object's points may lie
FLOOR = 0.04  # metres: points lower than this are the floor's


def assign_points(points: np.ndarray, found: Detections) -> np.ndarray:
    """(N,) int32: the object of each of (N, 3) points in the model's frame, or -1.

    A point goes to the smallest box that holds it.
    """
    instances = np.full(len(points), -1, np.int32)
    boxes = found.boxes.astype(np.float32)
    boxes[:, 3:6] += 2 * SLACK
    order = np.argsort(points[:, 0], kind="stable")
    sorted_x = points[order, 0]
    for number in np.argsort(-boxes[:, 3:6].prod(1), kind="stable"):
        box = boxes[number]
        reach = np.hypot(*box[3:5]) / 2
        rows = order[slice(*np.searchsorted(sorted_x, (box[0] - reach, box[0] + reach)))]
        near = torch.from_numpy(points[rows].astype(np.float32))
        rows = rows[points_in_boxes(near, torch.from_numpy(box[None]))[:, 0].numpy()]
        instances[rows[np.abs(points[rows, 2]) > FLOOR]] = number
    return instances
