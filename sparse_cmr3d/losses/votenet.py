"""VoteNet's loss (Qi et al., 2019)."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sparse_cmr3d.losses.matching import Match, Objects, chamfer, match, pack, squared_distances
from sparse_cmr3d.losses.terms import EPSILON, Term, cross_entropy, mean, smooth_l1, stack
from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.batch import Truth
from sparse_cmr3d.structures.votes import Clusters, Proposals, VotingOutput

# The box loss's terms and their weights.
BOX = {"center": 1.0, "heading_cls": 0.1, "heading_res": 1.0, "size_cls": 0.1, "size_res": 1.0}
HEAD_KEYS = (
    "objectness_scores",
    "center",
    "heading_scores",
    "heading_residuals_normalized",
    "size_scores",
    "size_residuals_normalized",
    "sem_cls_scores",
)


class VoteNetLoss(nn.Module):
    """``loss_weight * (vote + 0.5 objectness + box + 0.1 class)``, with targets from the boxes.

    A proposal is positive when its cluster is within ``near_threshold`` of an object's centre,
    and negative beyond ``far_threshold``. A seed may vote for any of the first ``gt_vote_factor``
    boxes that contain it.

    Other implementations pad each scene to the batch's largest number of objects, and let that
    padding be matched as a class 0 object at the origin. ``match_padding=True`` reproduces this.
    """

    mean_sizes: Tensor

    def __init__(
        self,
        num_classes: int,
        *,
        num_heading_bins: int,
        num_size_clusters: int,
        mean_sizes: Tensor | Sequence[Sequence[float]],
        near_threshold: float = 0.3,
        far_threshold: float = 0.6,
        objectness_weights: tuple[float, float] = (0.2, 0.8),
        gt_vote_factor: int = 3,
        loss_weight: float = 10.0,
        match_padding: bool = False,
    ) -> None:
        super().__init__()
        self.register_buffer("mean_sizes", torch.as_tensor(mean_sizes, dtype=torch.float32))
        if self.mean_sizes.shape != (num_size_clusters, 3) or num_size_clusters < num_classes:
            raise ValueError(
                f"mean_sizes must be ({num_size_clusters}, 3), with a row for each of the "
                f"{num_classes} classes; it is {tuple(self.mean_sizes.shape)}"
            )
        self.num_heading_bins = num_heading_bins
        self.near_threshold, self.far_threshold = near_threshold, far_threshold
        self.objectness_weights = tuple(objectness_weights)
        self.gt_vote_factor = gt_vote_factor
        self.loss_weight, self.match_padding = loss_weight, match_padding

    def forward(
        self, output: VotingOutput | Mapping[str, Tensor], data: Truth | Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        """The scalar ``loss``, its detached terms, and the accuracy of objectness, ``obj_acc``.

        Takes a voting head's output and a batch's truth or, from other networks, two mappings:
        ``output`` has `HEAD_KEYS` and ``pos_vote_aggr``, each (B, P, ...), and the packed
        ``pos_seed`` (S, 3), ``batch_seed`` (S,) and ``pos_vote`` (S * votes a seed, 3).
        ``data`` has the packed ``box`` (K, 7), ``label`` (K,) and ``batch_box`` (K,).
        """
        if isinstance(output, VotingOutput):
            output = _as_mapping(output)
        if isinstance(data, Truth):
            data = {"box": data.boxes, "label": data.labels, "batch_box": data.scene}
        seeds, position = output["pos_seed"], output["pos_vote_aggr"]
        if len(seeds) == 0:
            raise ValueError("VoteNetLoss needs at least one seed")
        votes = output["pos_vote"].reshape(len(seeds), -1, 3)
        clusters = Clusters(votes, position, position[..., :0])
        proposals = Proposals(clusters, *(output[key].float() for key in HEAD_KEYS))
        boxes, labels, scene = (data[key].to(seeds.device) for key in ("box", "label", "batch_box"))
        objects = self.objects(boxes.to(seeds.dtype), labels, scene, len(position))
        matched = self.match(proposals, objects)
        vote = self.box_votes(seeds, output["batch_seed"], votes, objects)
        terms = {"vote": vote, **self.proposal_terms(proposals, objects, matched)}

        weights, totals, sizes = stack(terms.values())
        means = totals / (sizes + EPSILON)
        values = dict(zip(terms, means.detach(), strict=True))
        values["center"] = values["center"] + values.pop("coverage")
        values["box"] = torch.stack([weight * values[name] for name, weight in BOX.items()]).sum()
        right = (proposals.objectness.argmax(-1) == matched.positive) & matched.judged
        return {
            "loss": (weights * means).sum(),
            **{f"{name}_loss": value for name, value in values.items()},
            "obj_acc": right.sum() / (matched.judged.sum() + EPSILON),
        }

    def objects(self, boxes: Tensor, labels: Tensor, scene: Tensor, scenes: int) -> Objects:
        objects = pack(boxes, labels, scene, scenes)
        if self.match_padding:
            counts = objects.member.sum(1)
            objects.member[:, -1] = counts < counts.max().clamp(min=1)
            objects.boxes[-1, 3:6] = self.mean_sizes[0]
        return objects

    def match(self, proposals: Proposals, objects: Objects) -> Match:
        return match(proposals.clusters.position, objects, self.near_threshold, self.far_threshold)

    def box_votes(self, seeds: Tensor, scene: Tensor, votes: Tensor, objects: Objects) -> Term:
        """The vote term for (S, 3) seeds with (S, V, 3) votes, from the boxes that hold them."""
        inside = points_in_boxes(seeds.detach(), objects.boxes) & objects.member[scene]
        inside &= objects.real
        inside &= inside.cumsum(1) <= self.gt_vote_factor
        errors = (votes[:, :, None] - objects.boxes[:, :3]).abs().sum(-1).amin(1)
        voting = inside.any(1)
        best = errors.where(inside, torch.inf).min(1).values.where(voting, 0)
        return mean(self.loss_weight, best, voting)

    def proposal_terms(
        self, proposals: Proposals, objects: Objects, matched: Match
    ) -> dict[str, Term]:
        """Every term but the vote's."""
        weight, positive = self.loss_weight, matched.positive
        boxes, labels = objects.boxes[matched.nearest], objects.labels[matched.nearest]
        squared = squared_distances(proposals.center, objects)
        center, coverage = chamfer(weight * BOX["center"], squared, objects, positive)

        half_bin = math.pi / self.num_heading_bins
        shifted = (half_bin - boxes[..., 6]) % math.tau
        heading = (shifted / (2 * half_bin)).long().clamp(0, self.num_heading_bins - 1)
        turn = proposals.heading_residuals.gather(-1, heading[..., None])[..., 0]
        size = proposals.size_residuals.take_along_dim(labels[..., None, None], 2)[:, :, 0]
        errors = {
            "heading_cls": cross_entropy(proposals.heading_scores, heading),
            "heading_res": smooth_l1(turn, shifted / half_bin - (2 * heading + 1)),
            "size_cls": cross_entropy(proposals.size_scores, labels),
            "size_res": smooth_l1(size, boxes[..., 3:6] / self.mean_sizes[labels] - 1).mean(-1),
        }
        objectness = cross_entropy(proposals.objectness, positive, self.objectness_weights)
        return {
            "objectness": mean(0.5 * weight, objectness, matched.judged),
            "center": center,
            "coverage": coverage,
            **{name: mean(weight * BOX[name], error, positive) for name, error in errors.items()},
            "sem_cls": mean(0.1 * weight, cross_entropy(proposals.classes, labels), positive),
        }


def _as_mapping(output: VotingOutput) -> dict[str, Tensor]:
    scores = output.proposals[1:]
    scenes, count = output.seeds.index.shape
    return dict(zip(HEAD_KEYS, scores, strict=True)) | {
        "pos_vote_aggr": output.proposals.clusters.position,
        "pos_vote": output.proposals.clusters.votes,
        "pos_seed": output.seeds.position.flatten(0, 1),
        "batch_seed": torch.arange(scenes, device=output.boxes.device).repeat_interleave(count),
    }
