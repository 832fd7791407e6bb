"""The whole loss of a `Network`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from sparse_cmr3d.data.batch import Truth
from sparse_cmr3d.losses.matching import Match, Objects
from sparse_cmr3d.losses.primitives import PrimitiveLoss
from sparse_cmr3d.losses.stages import StageLoss
from sparse_cmr3d.losses.terms import EPSILON, Term, mean, stack
from sparse_cmr3d.losses.votenet import VoteNetLoss
from sparse_cmr3d.models import Output
from sparse_cmr3d.models.heads.primitives import KINDS
from sparse_cmr3d.ops import gather_rows, paired_iou
from sparse_cmr3d.runtime.distributed import global_sum, world_size


class Loss(NamedTuple):
    objective: Tensor  # averaging its gradient over processes gives the global batch's
    names: tuple[str, ...]  # "total", then every term
    values: Tensor  # their values over the global batch, detached


class Criterion(nn.Module):
    """VoteNet's loss, plus those of whichever other parts the network has.

    ``thresholds`` are the stages'. ``iou`` weighs 1 - IoU of the positives, averaged over the
    proposals and the stages; ``foreground`` weighs the choice of seeds.
    """

    def __init__(
        self,
        votenet: VoteNetLoss,
        primitives: PrimitiveLoss,
        stages: StageLoss,
        thresholds: list[float],
        iou: float = 0.0,
        foreground: float = 10.0,
    ) -> None:
        super().__init__()
        self.votenet, self.primitives, self.stages = votenet, primitives, stages
        self.thresholds, self.iou, self.foreground = thresholds, iou, foreground
        self.oriented = votenet.num_heading_bins > 1

    def forward(self, output: Output, truth: Truth) -> Loss:
        terms = self.terms(output, truth)
        weights, totals, sizes = stack(terms.values())
        all_totals, all_sizes = global_sum(torch.stack([totals.detach(), sizes]))
        objective = (totals * (weights * world_size() / (all_sizes + EPSILON))).sum()
        means = all_totals / (all_sizes + EPSILON)
        names = [
            name if len(term.total) == 1 else f"{name}_{i + 1}"
            for name, term in terms.items()
            for i in range(len(term.total))
        ]
        total = (weights * means).sum(0, keepdim=True)
        return Loss(objective, ("total", *names), torch.cat([total, means]))

    def terms(self, output: Output, truth: Truth) -> dict[str, Term]:
        objects = self.votenet.objects(truth.boxes, truth.labels, truth.scene, len(truth.owner))
        matched = self.votenet.match(output.proposals, objects)
        owner = truth.owner.gather(1, output.seeds.index).long()  # -1 finds the padding row
        parts = {
            "seeds": self._seed_terms(output, truth, objects, owner),
            "proposals": self.votenet.proposal_terms(output.proposals, objects, matched),
        }
        if output.stages:
            anchor = gather_rows(truth.anchor, output.seeds.index).long()
            targets = nn.functional.pad(truth.targets, (0, 0, 0, 0, 0, 1))[owner[..., None], anchor]
            boxes, labels = objects.boxes[owner], objects.labels[owner]
            for i, (kind, found) in enumerate(zip(KINDS, output.primitives, strict=True)):
                flagged, target = anchor[..., i] >= 0, targets[:, :, i]
                parts[kind] = self.primitives(kind, found, flagged, target, boxes, labels)
            parts["stages"] = self.stages(
                output.stages, self.thresholds, output.cues, objects, matched, self.oriented
            )
        if self.iou:
            parts["boxes"] = {"iou": self._iou_term(output, objects, matched)}
        return {f"{part}/{name}": term for part in parts for name, term in parts[part].items()}

    def _seed_terms(
        self, output: Output, truth: Truth, objects: Objects, owner: Tensor
    ) -> dict[str, Term]:
        seeds, votes = output.seeds, output.proposals.clusters.votes
        if truth.has_instances:
            errors = (votes - objects.boxes[owner, :3]).abs().sum(-1)
            terms = {"vote": mean(self.votenet.loss_weight, errors, owner >= 0)}
        else:
            scene = torch.arange(len(owner), device=owner.device)[:, None].expand_as(owner)
            packed = seeds.position.flatten(0, 1), scene.flatten(), votes.reshape(-1, 1, 3)
            terms = {"vote": self.votenet.box_votes(*packed, objects)}
        if seeds.foreground is not None:
            logits, index = seeds.foreground
            on_object = (truth.owner.gather(1, index) >= 0).to(logits.dtype)
            errors = nn.functional.binary_cross_entropy_with_logits(
                logits, on_object, reduction="none"
            )
            terms["foreground"] = mean(self.foreground, errors)
        return terms

    def _iou_term(self, output: Output, objects: Objects, matched: Match) -> Term:
        boxes = torch.stack([output.boxes, *(stage.boxes for stage in output.stages)])
        overlap = paired_iou(boxes, objects.boxes[matched.nearest].expand_as(boxes), self.oriented)
        return mean(self.iou / len(boxes), 1 - overlap, matched.positive, len(boxes))
