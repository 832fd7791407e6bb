"""The whole loss of the voting head."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import Tensor, nn

from sparse_cmr3d.config.ranges import Count, NonNegative
from sparse_cmr3d.losses.criterion import Criterion
from sparse_cmr3d.losses.matching import Match, Objects
from sparse_cmr3d.losses.primitive_targets import PrimitiveTargets
from sparse_cmr3d.losses.primitives import PrimitiveLoss
from sparse_cmr3d.losses.stages import StageLoss
from sparse_cmr3d.losses.terms import Term, mean
from sparse_cmr3d.losses.votenet import VoteNetLoss
from sparse_cmr3d.ops import gather_rows, paired_iou
from sparse_cmr3d.structures.batch import Batch, Truth
from sparse_cmr3d.structures.votes import KINDS, VotingOutput


@dataclass(frozen=True)
class ProposalSettings:
    """The keywords of `VoteNetLoss` that do not follow from the head."""

    near_threshold: NonNegative = 0.3
    far_threshold: NonNegative = 0.6
    objectness_weights: tuple[float, float] = (0.2, 0.8)
    gt_vote_factor: Count = 3
    loss_weight: NonNegative = 10.0
    match_padding: bool = False


class VotingLoss(Criterion):
    """VoteNet's loss, plus those of whichever other parts the head has.

    ``iou`` weighs 1 - IoU of the positives, averaged over the proposals and the stages;
    ``foreground`` weighs the choice of seeds.
    """

    def __init__(
        self,
        head: Any,
        votenet: ProposalSettings | None = None,
        primitives: PrimitiveLoss | None = None,
        stages: StageLoss | None = None,
        targets: PrimitiveTargets | None = None,
        iou: NonNegative = 0.0,
        foreground: NonNegative = 10.0,
    ) -> None:
        super().__init__(head)
        classes = head.spec.classes
        self.votenet = VoteNetLoss(
            classes,
            num_heading_bins=head.heading_bins,
            num_size_clusters=classes,
            mean_sizes=head.spec.mean_sizes,
            **asdict(votenet or ProposalSettings()),
        )
        self.primitives, self.stages = primitives or PrimitiveLoss(), stages or StageLoss()
        self.thresholds, self.iou, self.foreground = head.thresholds, iou, foreground
        if head.thresholds:
            self.targets = (targets or PrimitiveTargets()).of_batch

    def terms(self, output: VotingOutput, batch: Batch) -> dict[str, Term]:
        truth = batch.truth
        objects = self.votenet.objects(truth.boxes, truth.labels, truth.scene, len(truth.owner))
        matched = self.votenet.match(output.proposals, objects)
        owner = truth.owner.gather(1, output.seeds.index).long()  # -1 finds the padding row
        parts = {
            "seeds": self._seed_terms(output, truth, objects, owner),
            "proposals": self.votenet.proposal_terms(output.proposals, objects, matched),
        }
        if output.stages:
            anchor = gather_rows(batch.targets.anchor, output.seeds.index).long()
            spots = nn.functional.pad(batch.targets.spots, (0, 0, 0, 0, 0, 1))
            targets = spots[owner[..., None], anchor]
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
        self, output: VotingOutput, truth: Truth, objects: Objects, owner: Tensor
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

    def _iou_term(self, output: VotingOutput, objects: Objects, matched: Match) -> Term:
        boxes = torch.stack([output.boxes, *(stage.boxes for stage in output.stages)])
        overlap = paired_iou(boxes, objects.boxes[matched.nearest].expand_as(boxes), self.oriented)
        return mean(self.iou / len(boxes), 1 - overlap, matched.positive, len(boxes))
