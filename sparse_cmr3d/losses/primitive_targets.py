"""Which points lie on a face or an edge of their object's box, and where each should vote."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.structures.anchors import ANCHORS, EDGES, FACES, FLAT_FACES, UPRIGHT_FACES
from sparse_cmr3d.structures.batch import Truth

SPOTS = np.array(ANCHORS)
KIND = np.repeat(np.arange(3), [len(FLAT_FACES), len(UPRIGHT_FACES), len(EDGES)])
AXIS = np.abs(SPOTS[:FACES]).argmax(1)  # each face's normal
SIGN = SPOTS[:FACES].sum(1)
# An edge's points are those in one face's band that are near a second face, its side.
_TOUCHED = [np.flatnonzero(SPOTS[:FACES] @ spot > 0) for spot in SPOTS]
BAND, SIDE = (np.array([faces[i] for faces in _TOUCHED]) for i in (0, -1))
# Along these axes a target is its points' mean; along the others, the box's middle.
MEASURED = np.where(KIND[:, None] == 1, [True, True, False], SPOTS != 0)


class Marked(NamedTuple):
    """The primitives of a batch's K objects."""

    anchor: Tensor  # (B, N, 3): each point's flat face, upright face and edge, or -1
    spots: Tensor  # (K, 18, 3): where the points on each face and edge should vote


@dataclass(frozen=True)
class PrimitiveTargets:
    """The point counts are for a scene of ``reference_points``, and scale with the scene."""

    band: float = 0.2
    variance: float = 0.01
    face_points: int = 100
    edge_points: int = 10
    reference_points: int = 40_000

    def of_batch(self, points: Tensor, truth: Truth) -> Marked:
        anchors, spots, first = [], [], 0
        for scene, owner in enumerate(truth.owner.numpy()):
            boxes = truth.boxes[truth.scene == scene].numpy()
            anchor, spot = self(points[scene].numpy(), owner - first, boxes)
            anchors.append(anchor)
            spots.append(spot)
            first += len(boxes)
        return Marked(torch.from_numpy(np.stack(anchors)), torch.from_numpy(np.concatenate(spots)))

    def __call__(
        self, points: np.ndarray, owner: np.ndarray, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """From (N, 3) points, each one's (N,) box or -1, and (K, 7) boxes:

        (N, 3) int8, each point's flat face, upright face and edge as indices into `ANCHORS`, or -1;
        and (K, 18, 3), the target of each.
        """
        cos, sin, zero = np.cos(boxes[:, 6]), np.sin(boxes[:, 6]), np.zeros(len(boxes), np.float32)
        axes = np.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], 1).reshape(
            -1, 3, 3
        )
        rows = np.flatnonzero(owner >= 0)
        owners = owner[rows].astype(np.int64)
        local = np.einsum("nij,nj->ni", axes[owners], points[rows] - boxes[owners, :3])
        depth = np.abs(local[:, AXIS] - (SIGN * boxes[:, 3 + AXIS] / 2).astype(np.float32)[owners])
        sums = np.zeros((len(boxes), len(ANCHORS), 6))
        member = np.zeros((len(rows), len(ANCHORS)), bool)
        nearest = np.full((len(boxes), FACES), np.inf, np.float32)
        _fill_bands(local, np.ascontiguousarray(depth), owners, self.band, nearest, member, sums)

        count, means = sums[..., 0], sums[..., 1:] / sums[..., :1].clip(min=1)
        least = np.where(KIND == 2, self.edge_points, self.face_points)
        flagged = count > least * len(points) / self.reference_points
        flagged &= (flagged & (means[..., 4] - means[..., 3] ** 2 < self.variance))[:, BAND]
        anchor = np.full((len(points), 3), -1, np.int8)
        _mark(rows, owners, member, np.ascontiguousarray(flagged), anchor)
        targets = boxes[:, None, :3] + (means[..., :3] * MEASURED) @ axes
        return anchor, targets.astype(np.float32)


@kernel
def _fill_bands(
    local: np.ndarray,
    depth: np.ndarray,
    owners: np.ndarray,
    band: float,
    nearest: np.ndarray,
    member: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Find each anchor's points, and add up their count, x, y, z, depth and squared depth."""
    for i, box in enumerate(owners):
        for face in range(FACES):
            nearest[box, face] = min(nearest[box, face], depth[i, face])
    for i, box in enumerate(owners):
        for spot in range(len(BAND)):
            deep = depth[i, BAND[spot]]
            beside = spot < FACES or depth[i, SIDE[spot]] < band
            if beside and deep - nearest[box, BAND[spot]] < band:
                member[i, spot] = True
                sums[box, spot, 0] += 1
                for axis in range(3):
                    sums[box, spot, 1 + axis] += local[i, axis]
                sums[box, spot, 4] += deep
                sums[box, spot, 5] += deep * deep


@kernel
def _mark(
    rows: np.ndarray,
    owners: np.ndarray,
    member: np.ndarray,
    flagged: np.ndarray,
    anchor: np.ndarray,
) -> None:
    """Where a point is on several primitives of one kind, the last wins."""
    for i, box in enumerate(owners):
        for spot in range(len(KIND)):
            if member[i, spot] and flagged[box, spot]:
                anchor[rows[i], KIND[spot]] = spot
