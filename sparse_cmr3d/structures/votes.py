"""The outputs of the voting head. B counts scenes, S seeds, P proposals and C classes."""

from typing import NamedTuple

from torch import Tensor

from sparse_cmr3d.structures.features import Seeds

SMALLEST_SIZE = 0.01
# The three kinds of primitive, and which of its box's sizes each one predicts.
KINDS = {"flat": slice(3, 5), "upright": slice(5, 6), "edge": slice(0, 0)}


class Clusters(NamedTuple):
    votes: Tensor  # (B, S, 3): one a seed
    position: Tensor  # (B, P, 3): the vote that each cluster is centred on
    feature: Tensor  # (B, P, width), after the context modules


class Proposals(NamedTuple):
    """Scores are logits. H counts heading bins, and C classes, each with a size template."""

    clusters: Clusters
    objectness: Tensor  # (B, P, 2)
    center: Tensor  # (B, P, 3)
    heading_scores: Tensor  # (B, P, H): bins of minus yaw
    heading_residuals: Tensor  # (B, P, H), in half bins
    size_scores: Tensor  # (B, P, C)
    size_residuals: Tensor  # (B, P, C, 3), as a share of the template
    classes: Tensor  # (B, P, C)


class Primitives(NamedTuple):
    """One primitive a seed."""

    clusters: Clusters
    flag: Tensor  # (B, S, 2) logits: the seed lies on such a primitive
    center: Tensor  # (B, S, 3)
    size: Tensor  # (B, S, 2), (B, S, 1) or (B, S, 0)
    classes: Tensor  # (B, S, C) logits


class Cues(NamedTuple):
    """The faces, or the edges, that stages look at."""

    center: Tensor  # (B, N, 3)
    feature: Tensor  # (B, N, C)
    confidence: Tensor  # (B, N): the flag's probability
    always_kept: Tensor  # (B, N) bool
    classes: Tensor  # (B, N, classes) logits

    def kept(self, threshold: float | Tensor) -> Tensor:
        """(B, N), or (T, B, N) for (T, 1, 1) thresholds: those that a stage pools."""
        return self.always_kept | (self.confidence > threshold)


class Refined(NamedTuple):
    """One stage's work. Scores are logits."""

    start: Tensor  # (B, P, 7): the boxes it was given
    boxes: Tensor  # (B, P, 7)
    correction: Tensor  # (B, P, 4): log size ratios and the turn
    objectness: Tensor  # (B, P, 2)
    match: Tensor  # (B, P, 18, 2): the anchor has a primitive
    class_match: Tensor  # (B, P, 18, 2): and one of the right class
    classes: Tensor  # (B, P, C), or (B, P, 0) where the stage keeps the proposal's class
    quality: Tensor  # (B, P, 1): IoU reaches the stage's threshold; or (B, P, 0)


class VotingOutput(NamedTuple):
    """The last three are empty in a head without stages."""

    seeds: Seeds
    proposals: Proposals
    boxes: Tensor  # (B, P, 7): the proposals, decoded
    primitives: list[Primitives]  # in the order of `KINDS`
    cues: list[Cues]  # faces, edges
    stages: list[Refined]
