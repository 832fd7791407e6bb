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
LEAST_CLAIM = 0.2
OTHER_CLASS = 0.6  # what is left of the claim of a voxel that sees another class


def assign_points(
    points: np.ndarray,
    found: Detections,
    votes: np.ndarray | None = None,
    floors: Sequence[float] = (0.0,),
) -> np.ndarray:
    """(N,) int32: the object of each of (N, 3) points in the model's frame, or -1.

    With the rows of `Head.votes`, a point goes to the box whose centre its voxel votes for, if it
    lies on an object at all. Without, it goes to the smallest box that holds it, unless it lies at
    the height of one of the ``floors``.
    """
    instances, best = np.full(len(points), -1, np.int32), np.zeros(len(points), np.float32)
    voxels = None if votes is None else _Voxels(votes, points)
    order = np.argsort(points[:, 0], kind="stable")
    sorted_x = points[order, 0]
    for number, (box, label) in enumerate(zip(found.boxes, found.labels, strict=True)):
        center, half, yaw = box[:3], box[3:6] / 2, box[6]
        radius = np.hypot(*half[:2] + REACH)
        rows = order[slice(*np.searchsorted(sorted_x, (center[0] - radius, center[0] + radius)))]
        rows = rows[np.abs(points[rows, 1] - center[1]) < radius]
        outside = (np.abs(turned(points[rows] - center, -yaw)) - half).max(1)
        near = outside < (SLACK if voxels is None else REACH)
        rows, outside = rows[near], outside[near]
        if voxels is None:
            above_floor = np.abs(points[rows, 2:] - floors).min(1) > FLOOR
            claim = above_floor / (half + SLACK).prod()
        else:
            own = voxels.votes_of(rows)
            error = turned(own[:, 3:6] - center, -yaw) / (half + PADDING)
            claim = own[:, 6] * np.exp(-np.square(error).sum(1))
            claim[(own[:, 7:] != label).any(1)] *= OTHER_CLASS
            claim = claim.reshape(-1, 2).mean(1) * (1 - outside.clip(0) / REACH) - LEAST_CLAIM
        better = claim > best[rows]
        instances[rows[better]], best[rows[better]] = number, claim[better]
    return instances


class _Voxels:
    """Finds each point's voxel when it is first asked for: most points lie near no box."""

    def __init__(self, votes: np.ndarray, points: np.ndarray) -> None:
        self.votes, self.points = votes, points
        self.tree = KDTree(votes[:, :3], balanced_tree=False)
        self.known = np.full((len(points), 2), -1, np.int32)

    def votes_of(self, rows: np.ndarray) -> np.ndarray:
        """Two rows for each point: its voxel's in two views, or else the same twice."""
        new = rows[self.known[rows, 0] < 0]
        distances, nearest = self.tree.query(self.points[new], 2)
        self.known[new] = np.where(distances < distances[:, :1] + 1e-4, nearest, nearest[:, :1])
        return self.votes[self.known[rows].ravel()]
