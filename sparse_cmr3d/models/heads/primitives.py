"""The primitive branches: votes for the centres of boxes' faces and edges."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from sparse_cmr3d.models.backbones.base import Seeds
from sparse_cmr3d.models.heads.voting import Clusters, Voting
from sparse_cmr3d.models.layers.basic import head

# The three kinds of primitive, and which of its box's sizes each one predicts.
KINDS = {"flat": slice(3, 5), "upright": slice(5, 6), "edge": slice(0, 0)}


class Primitives(NamedTuple):
    """One primitive a seed."""

    clusters: Clusters
    flag: Tensor  # (B, S, 2) logits: the seed lies on such a primitive
    center: Tensor  # (B, S, 3)
    size: Tensor  # (B, S, 2), (B, S, 1) or (B, S, 0)
    classes: Tensor  # (B, S, C) logits


class PrimitiveBranch(nn.Module):
    def __init__(self, voting: Voting, seed_width: int, sizes: int, classes: int) -> None:
        super().__init__()
        self.voting, self.parts = voting, [3, sizes, classes]
        self.flag = head(seed_width, seed_width // 2, 2)
        self.head = head(*[voting.width] * 3, sum(self.parts))

    def output_names(self, classes: Sequence[str]) -> list[object]:
        return [*range(sum(self.parts[:2])), *classes]

    def forward(self, seeds: Seeds) -> Primitives:
        clusters = self.voting(seeds)
        offset, size, classes = self.head(clusters.feature).split(self.parts, -1)
        flag = self.flag(seeds.feature)
        return Primitives(clusters, flag, clusters.position + offset, size, classes)
