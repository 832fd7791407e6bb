"""The detector network. VoteNet, H3DNet, Context-H3D and CMR3D are settings of it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from sparse_cmr3d.models.backbones.base import Backbone, Seeds
from sparse_cmr3d.models.heads.cascade import Cues, Refined, Scores, Stage, gather_cues
from sparse_cmr3d.models.heads.primitives import KINDS, PrimitiveBranch, Primitives
from sparse_cmr3d.models.heads.proposals import CenterBranch, Proposals
from sparse_cmr3d.models.heads.voting import Voting
from sparse_cmr3d.runtime.graphs import side_by_side
from sparse_cmr3d.structures.detections import Prediction


class Output(NamedTuple):
    """The last three are empty in a network without stages."""

    seeds: Seeds
    proposals: Proposals
    boxes: Tensor  # (B, P, 7): the proposals, decoded
    primitives: list[Primitives]  # in the order of `KINDS`
    cues: list[Cues]  # faces, edges
    stages: list[Refined]


class Network(nn.Module):
    """Backbone, voting branches, and one refinement stage for each of ``thresholds``.

    ``voting``, ``stage`` and ``choose`` build those parts, given the widths that reach them.
    """

    def __init__(
        self,
        backbone: Backbone,
        voting: Callable[..., Voting],
        stage: Callable[..., Stage],
        mean_sizes: Sequence[Sequence[float]],
        heading_bins: int,
        proposals: int,
        thresholds: Sequence[float],
        gcm: bool,
        pcm: bool,
        hcm: bool,
        always_kept: int,
        quality_power: float,
        choose: Callable[[int], nn.Module] | None = None,
    ) -> None:
        super().__init__()
        self.thresholds, self.always_kept = list(thresholds), always_kept
        self.quality_power, self.oriented = quality_power, heading_bins > 1
        width, classes = backbone.width, len(mean_sizes)
        branch = partial(voting, width, gcm=gcm, pcm=pcm, hcm=hcm)
        self.backbone = backbone
        self.choose = choose(width) if choose else nn.Identity()
        self.centers = CenterBranch(branch(clusters=proposals), mean_sizes, heading_bins)
        self.primitives = nn.ModuleList(
            PrimitiveBranch(branch(), width, sizes.stop - sizes.start, classes)
            for sizes in (KINDS.values() if thresholds else ())
        )
        rescored = classes if len(thresholds) > 1 else 0
        self.stages = nn.ModuleList(
            stage(self.centers.voting.width, threshold, rescored, self.oriented)
            for threshold in thresholds
        )

    def forward(self, points: Tensor, features: Tensor, geometry: Any = None) -> Output:
        """(B, N, 3) points, (B, N, F) features and, if it is at hand, the backbone's geometry."""
        if geometry is None:
            geometry = self.backbone.geometry(points)
        seeds = self.choose(self.backbone(points, features, geometry))
        proposals, *primitives = side_by_side([self.centers, *self.primitives], seeds)
        boxes = self.centers.decode(proposals)
        faces_and_edges = (primitives[:2], primitives[2:]) if primitives else ()
        cues = [gather_cues(kinds, self.always_kept) for kinds in faces_and_edges]
        stages: list[Refined] = []
        start, scores = boxes, Scores(proposals.objectness, proposals.classes, boxes.new_zeros(()))
        for stage in self.stages:
            refined = stage(start.detach(), scores, proposals.clusters.feature, *cues)
            start, scores = (
                refined.boxes,
                Scores(refined.objectness, refined.classes, refined.quality),
            )
            stages.append(refined)
        return Output(seeds, proposals, boxes, primitives, cues, stages)

    def predictions(self, output: Output) -> list[Prediction]:
        """Scored boxes: the proposals', then each stage's."""
        classes = output.proposals.classes.softmax(-1)
        predictions = [_scored(output.boxes, output.proposals.objectness, classes)]
        for stage in output.stages:
            if stage.classes.numel():
                classes = stage.classes.softmax(-1) * stage.quality.sigmoid() ** self.quality_power
            predictions.append(_scored(stage.boxes, stage.objectness, classes))
        return predictions


def _scored(boxes: Tensor, objectness_logits: Tensor, classes: Tensor) -> Prediction:
    objectness = objectness_logits.softmax(-1)[..., 1]
    return Prediction(boxes, objectness, objectness[..., None] * classes)
