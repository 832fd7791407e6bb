"""The primitive branches: votes for the centres of boxes' faces and edges."""

from collections.abc import Sequence

from torch import nn

from sparse_cmr3d.models.heads.voting.voting import Voting
from sparse_cmr3d.models.layers.basic import head
from sparse_cmr3d.structures.features import Seeds
from sparse_cmr3d.structures.votes import Primitives


class PrimitiveBranch(nn.Module):
    def __init__(self, voting: Voting, seed_width: int, sizes: int, classes: int) -> None:
        super().__init__()
        self.voting, self.parts = voting, [3, sizes, classes]
        self.flag = head(seed_width, seed_width // 2, 2)
        self.head = head(*[voting.width] * 3, sum(self.parts))

    def output_names(self, classes: Sequence[str]) -> dict[str, list[object]]:
        return {"head.2": [*range(sum(self.parts[:2])), *classes]}

    def forward(self, seeds: Seeds) -> Primitives:
        clusters = self.voting(seeds)
        offset, size, classes = self.head(clusters.feature).split(self.parts, -1)
        flag = self.flag(seeds.feature)
        return Primitives(clusters, flag, clusters.position + offset, size, classes)
