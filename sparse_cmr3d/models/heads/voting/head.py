"""From seeds to boxes: votes, proposals, primitives and the cascade."""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor, nn

from sparse_cmr3d.config.ranges import Count, Fraction, NonNegative
from sparse_cmr3d.losses.voting import VotingLoss
from sparse_cmr3d.models.heads.base import Head, HeadSpec
from sparse_cmr3d.models.heads.voting.cascade import Scores, Stage, gather_cues
from sparse_cmr3d.models.heads.voting.primitives import PrimitiveBranch
from sparse_cmr3d.models.heads.voting.proposals import CenterBranch
from sparse_cmr3d.models.heads.voting.voting import Voting
from sparse_cmr3d.models.layers.context import GCM, HCM, PCM
from sparse_cmr3d.runtime.graphs import side_by_side
from sparse_cmr3d.structures.detections import Prediction
from sparse_cmr3d.structures.features import Seeds
from sparse_cmr3d.structures.votes import KINDS, Refined, VotingOutput

ORIENTED_BINS = 12


class VotingHead(Head):
    """Voting branches, and one refinement stage for each of ``thresholds``.

    ``voting``, ``stage`` and ``choose`` build those parts, given the widths that reach them.
    With ``rescore``, each stage has class and quality outputs of its own.
    """

    loss = VotingLoss

    def __init__(
        self,
        spec: HeadSpec,
        voting: Callable[..., Voting],
        stage: Callable[..., Stage],
        proposals: Count,
        thresholds: Sequence[Fraction],
        gcm: bool,
        pcm: bool,
        hcm: bool,
        always_kept: Count,
        rescore: bool,
        residual_scores: bool,
        quality_power: NonNegative,
        heading_bins: Count | None = None,
        choose: Callable[[int], nn.Module] | None = None,
    ) -> None:
        super().__init__(spec)
        self.thresholds, self.always_kept = list(thresholds), always_kept
        self.heading_bins = heading_bins or (ORIENTED_BINS if spec.oriented else 1)
        self.quality_power, self.oriented = quality_power, self.heading_bins > 1
        self.residual_scores = residual_scores
        width, classes = spec.width, spec.classes
        branch = partial(voting, width, gcm=gcm, pcm=pcm, hcm=hcm)
        self.choose = choose(width) if choose else nn.Identity()
        self.centers = CenterBranch(branch(clusters=proposals), spec.mean_sizes, self.heading_bins)
        self.primitives = nn.ModuleList(
            PrimitiveBranch(branch(), width, sizes.stop - sizes.start, classes)
            for sizes in (KINDS.values() if thresholds else ())
        )
        outputs = classes if rescore else 0, self.oriented, residual_scores
        self.stages = nn.ModuleList(
            stage(self.centers.voting.width, threshold, *outputs) for threshold in thresholds
        )

    def forward(self, seeds: Seeds) -> VotingOutput:
        seeds = self.choose(seeds)
        proposals, *primitives = side_by_side([self.centers, *self.primitives], seeds)
        boxes = self.centers.decode(proposals)
        faces_and_edges = (primitives[:2], primitives[2:]) if primitives else ()
        cues = [gather_cues(kinds, self.always_kept) for kinds in faces_and_edges]
        stages: list[Refined] = []
        start, scores = boxes, Scores(proposals.objectness, proposals.classes, boxes.new_zeros(()))
        for stage in self.stages:
            refined = stage(start.detach(), scores, proposals.clusters.feature, *cues)
            start = refined.boxes
            scores = Scores(refined.objectness, refined.classes, refined.quality)
            stages.append(refined)
        return VotingOutput(seeds, proposals, boxes, primitives, cues, stages)

    def predictions(self, output: VotingOutput) -> list[Prediction]:
        """The proposals' scored boxes, then each stage's."""
        classes = output.proposals.classes.softmax(-1)
        predictions = [_scored(output.boxes, output.proposals.objectness, classes)]
        for stage in output.stages:
            if stage.classes.shape[-1]:
                classes = stage.classes.softmax(-1) * stage.quality.sigmoid() ** self.quality_power
            predictions.append(_scored(stage.boxes, stage.objectness, classes))
        return predictions

    def switches(self) -> dict[str, float | bool]:
        return {"residual_scores": self.residual_scores, "quality_power": self.quality_power}

    def parts(self) -> dict[str, list[nn.Module]]:
        branches = nn.ModuleList([self.centers, *self.primitives])
        return {
            "voting": [self.choose, *branches],
            "context": [part for part in branches.modules() if isinstance(part, GCM | PCM | HCM)],
            **{f"stage {number}": [stage] for number, stage in enumerate(self.stages, 1)},
        }


def _scored(boxes: Tensor, objectness_logits: Tensor, classes: Tensor) -> Prediction:
    objectness = objectness_logits.softmax(-1)[..., 1]
    return Prediction(boxes, objectness, objectness[..., None] * classes)
