"""Which of a scan's points belong to each object. Needs no torch."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from sparse_cmr3d.structures.boxes import turned
from sparse_cmr3d.structures.detections import Detections

# Metres.
SLACK = 0.03  # round a box, in which its object's points may lie
FLOOR = 0.04  # points this close to a floor are the floor's
REACH = 0.18  # outside a box, at which a point's claim to it has faded to nothing
PADDING = 0.1  # added to half of each side, when a vote's error is measured by the box
LEAST_CLAIM = 0.22


def assign_points(
    points: np.ndarray,
    found: Detections,
    votes: np.ndarray | None = None,
    floors: Sequence[float] = (0.0,),
) -> np.ndarray:
    """(N,) int32: the object of each of (N, 3) points in the model's frame, or -1.

    With the (V, 7) ``votes`` of `Head.votes`, a point goes to the box whose centre its voxel votes
    for, if it lies on an object at all. Without, it goes to the smallest box that holds it, unless
    it lies at the height of one of the ``floors``.
    """
    instances, best = np.full(len(points), -1, np.int32), np.zeros(len(points), np.float32)
    if votes is not None:
        voxels = KDTree(votes[:, :3], balanced_tree=False)
    order = np.argsort(points[:, 0], kind="stable")
    sorted_x = points[order, 0]
    for number, box in enumerate(found.boxes):
        center, half, yaw = box[:3], box[3:6] / 2, box[6]
        radius = np.hypot(*half[:2] + REACH)
        rows = order[slice(*np.searchsorted(sorted_x, (center[0] - radius, center[0] + radius)))]
        rows = rows[np.abs(points[rows, 1] - center[1]) < radius]
        outside = (np.abs(turned(points[rows] - center, -yaw)) - half).max(1)
        near = outside < (SLACK if votes is None else REACH)
        rows, outside = rows[near], outside[near]
        if votes is None:
            above_floor = np.abs(points[rows, 2:] - floors).min(1) > FLOOR
            claim = above_floor / (half + SLACK).prod()
        else:
            own = votes[voxels.query(points[rows])[1]]
            error = turned(own[:, 3:6] - center, -yaw) / (half + PADDING)
            claim = own[:, 6] * np.exp(-np.square(error).sum(1)) * (1 - outside.clip(0) / REACH)
            claim -= LEAST_CLAIM
        better = claim > best[rows]
        instances[rows[better]], best[rows[better]] = number, claim[better]
    return instances
