"""Spending the seeds on objects rather than on walls and floor."""

from torch import nn

from sparse_cmr3d.config.ranges import Count
from sparse_cmr3d.models.layers.basic import head
from sparse_cmr3d.ops import gather_rows
from sparse_cmr3d.structures.features import Foreground, Seeds


class ForegroundSeeds(nn.Module):
    """Scores any backbone's seeds, and keeps the ``count`` likeliest to lie on an object."""

    def __init__(self, width: int, count: Count) -> None:
        super().__init__()
        self.count = count
        self.score = head(width, width // 4, 1)

    def forward(self, seeds: Seeds) -> Seeds:
        logits = self.score(seeds.feature)[..., 0]
        # Sorting restores the backbone's order, in which every prefix is spread over the scene.
        chosen = logits.topk(min(self.count, logits.shape[1]), sorted=False).indices.sort().values
        return Seeds(
            gather_rows(seeds.position, chosen),
            gather_rows(seeds.feature, chosen),
            seeds.index.gather(1, chosen),
            Foreground(logits, seeds.index),
        )
