"""The loss of the dense head."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from sparse_cmr3d.config.ranges import Count, NonNegative, Positive
from sparse_cmr3d.losses.criterion import Criterion
from sparse_cmr3d.losses.matching import FAR, Objects, pack
from sparse_cmr3d.losses.terms import Term, cross_entropy, mean
from sparse_cmr3d.ops import paired_iou
from sparse_cmr3d.structures.anchors import turn
from sparse_cmr3d.structures.batch import Batch
from sparse_cmr3d.structures.box_code import PADDING, encode, padded_size
from sparse_cmr3d.structures.dense import DETAIL, DenseOutput, Segmentation

REACH = 0.2  # metres outside its box in which a voxel, not one of the nearest, learns that box
LEEWAY = 0.25  # metres, plus half its object's mean side: the unit of a vote's error


class Assignment(NamedTuple):
    """For each of K objects, the R voxels of its level nearest to its centre, the nearest first."""

    voxel: Tensor  # (K, R)
    positive: Tensor  # (K, R): it should report the object
    regressed: Tensor  # (K, R): it should know the object's box


class DenseLoss(Criterion):
    """Each object is given the head's few ``nearest`` voxels of one level, as in TR3D.

    It takes the coarser level if its two longest sides average ``large`` metres, and the head's
    detail, if it has any, below ``small``. The ``regressed`` nearest learn its box, since a voxel
    that narrowly misses the first few reports it too. The other figures weigh the terms.
    """

    def __init__(
        self,
        head: Any,
        large: Positive = 1.3,
        regressed: Count = 16,
        focal: NonNegative = 2.0,
        iou: NonNegative = 2.0,
        box: NonNegative = 1.0,
        heading: NonNegative = 0.5,
        segmentation: NonNegative = 1.0,
        vote: NonNegative = 1.0,
        small: NonNegative = 0.5,
    ) -> None:
        super().__init__(head)
        self.nearest, self.coarsest = head.nearest, len(head.detecting) - 1
        self.large, self.regressed = large, max(regressed, head.nearest)
        self.small = small if head.detail else -math.inf
        self.focal, self.iou, self.box, self.heading = focal, iou, box, heading
        self.segmentation, self.vote = segmentation, vote

    def terms(self, output: DenseOutput, batch: Batch) -> dict[str, Term]:
        truth = batch.truth
        objects = pack(truth.boxes, truth.labels, truth.scene, len(truth.owner))
        assigned = self.assign(output, objects)
        return {
            "voxels/focal": self._focal_term(output, objects, assigned),
            **self._box_terms(output.code[assigned.voxel], objects, assigned.regressed),
            **self._mask_terms(output.segmentation, objects, truth.owner),
        }

    @torch.no_grad()
    def assign(self, output: DenseOutput, objects: Objects) -> Assignment:
        center, size, yaw = objects.boxes.split((3, 3, 1), 1)
        side = (size.sum(1) - size.amin(1)) / 2
        rank = ((side >= self.large) * self.coarsest).where(side >= self.small, DETAIL)
        eligible, voxel = _nearest(output, objects, rank, self.regressed)

        first = torch.arange(voxel.shape[1], device=voxel.device) < self.nearest
        local = turn(output.position[voxel] - center[:, None], -yaw[:, None])
        near = (local.abs() < size[:, None] / 2 + REACH).all(-1)
        # The detail leaves most of a scene out, so its nearest may be far off.
        wanted = eligible & (near | first & (rank != DETAIL)[:, None])
        # A voxel serves one object: the nearest of those that have it among their first few.
        claim = (local.norm(dim=-1) + 100 * ~first).where(wanted, FAR)
        best = claim.new_full(output.rank.shape, FAR)
        best.scatter_reduce_(0, voxel.flatten(), claim.flatten(), "amin")
        won = wanted & (claim == best[voxel])
        return Assignment(voxel, won & first, won)

    def _focal_term(self, output: DenseOutput, objects: Objects, assigned: Assignment) -> Term:
        """Summed over all voxels and classes, and divided by the number of positives."""
        logits, positive = output.classes, assigned.positive
        # Every entry is counted as a negative, and then the few positives are corrected.
        own = logits[assigned.voxel, objects.labels[:, None]]
        total = (_focal(logits).sum(1) * output.member.any(0)).sum()
        total = total + ((_focal(-own) - _focal(own)) * positive).sum()
        return Term(self.focal, total[None], positive.sum().clamp(min=1)[None].to(total.dtype))

    def _box_terms(self, code: Tensor, objects: Objects, mask: Tensor) -> dict[str, Term]:
        """(K, R, 6 or 11) codes against their objects. Sizes are judged along the true axes."""
        center, size, yaw = objects.boxes[:, None].split((3, 3, 1), -1)
        yaw = yaw * self.oriented
        size, offset = size.clamp(min=0) + PADDING, turn(code[..., :3] - center, -yaw)
        found = functional.pad(torch.cat([offset, padded_size(code, yaw)], -1), (0, 1))
        overlap = paired_iou(found, functional.pad(size, (3, 1)), oriented=False)
        errors = code - encode(objects.boxes)[:, None, : code.shape[-1]]
        terms = {
            "boxes/iou": mean(self.iou, 1 - overlap, mask),
            "boxes/l1": mean(self.box, errors[..., :7].abs().sum(-1), mask),
        }
        if self.oriented:
            turns = errors[..., 7:].unflatten(-1, (2, 2)).norm(dim=-1).sum(-1)
            terms["boxes/heading"] = mean(self.heading, turns, mask)
        return terms

    def _mask_terms(self, found: Segmentation, objects: Objects, owner: Tensor) -> dict[str, Term]:
        real = found.level.member.any(0)
        owner = owner.flatten()[found.level.source].long()  # -1 finds the padding row
        on_object = real & (owner >= 0)
        errors = cross_entropy(found.classes, (1 + objects.labels[owner]) * on_object)
        leeway = objects.boxes[:, 3:6].mean(1) / 2 + LEEWAY
        votes = (found.center - objects.boxes[owner, :3]).abs().sum(-1) / leeway[owner]
        return {
            "masks/class": mean(self.segmentation, errors, real),
            "masks/vote": mean(self.vote, votes, on_object),
        }


def _nearest(output: DenseOutput, objects: Objects, rank: Tensor, count: int) -> tuple[Tensor, ...]:
    """(K, count): whether there is a voxel of the object's scene and rank, and the nearest ones.

    Squared distances, but for a constant an object, are one product of two thin matrices. It also
    adds `FAR` for any other voxel.
    """
    center, position = objects.boxes[:, :3], output.position
    ranks = torch.arange(DETAIL, 2, device=rank.device)[:, None]
    own = torch.cat([-2 * center.T, objects.member, rank == ranks, torch.ones_like(rank)[None]])
    barred = FAR * torch.cat([~output.member, output.rank != ranks])
    theirs = torch.cat([position.T, barred, position.square().sum(1)[None]])
    squared, voxel = (own.T @ theirs).topk(min(count, len(position)), largest=False)
    return (squared < FAR / 2) & objects.real[:, None], voxel


def _focal(logits: Tensor) -> Tensor:
    """The focal loss of a negative, with an exponent of 2."""
    return logits.sigmoid().square() * functional.softplus(logits)
