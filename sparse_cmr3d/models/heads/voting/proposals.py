"""The centre branch: VoteNet's box proposals."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sparse_cmr3d.models.heads.voting.voting import Voting
from sparse_cmr3d.models.layers.basic import head
from sparse_cmr3d.structures.features import Seeds
from sparse_cmr3d.structures.votes import SMALLEST_SIZE, Proposals


class CenterBranch(nn.Module):
    mean_sizes: Tensor

    def __init__(
        self, voting: Voting, mean_sizes: Sequence[Sequence[float]], heading_bins: int
    ) -> None:
        super().__init__()
        self.voting, self.heading_bins = voting, heading_bins
        self.register_buffer("mean_sizes", torch.tensor(mean_sizes).float(), persistent=False)
        classes = len(mean_sizes)
        self.parts = [2, 3, heading_bins, heading_bins, classes, 3 * classes, classes]
        self.head = head(*[voting.width] * 3, sum(self.parts))

    def output_names(self, classes: Sequence[str]) -> dict[str, list[object]]:
        headings = [("heading", self.heading_bins, i) for i in range(2 * self.heading_bins)]
        templates = [("template", name) for name in classes]
        sizes = [("size", name, axis) for name in classes for axis in "xyz"]
        return {"head.2": [*range(5), *headings, *templates, *sizes, *classes]}

    def forward(self, seeds: Seeds) -> Proposals:
        clusters = self.voting(seeds)
        outputs = self.head(clusters.feature).split(self.parts, -1)
        objectness, offset, bins, turns, templates, sizes, classes = outputs
        center, sizes = clusters.position + offset, sizes.unflatten(-1, (-1, 3))
        return Proposals(clusters, objectness, center, bins, turns, templates, sizes, classes)

    def decode(self, proposals: Proposals) -> Tensor:
        """(B, P, 7) boxes, from the best template and heading bin."""
        template = proposals.size_scores.argmax(-1)
        residual = proposals.size_residuals.take_along_dim(template[..., None, None], 2)[:, :, 0]
        size = (self.mean_sizes[template] * (1 + residual)).clamp(min=SMALLEST_SIZE)
        yaw = torch.zeros_like(size[..., :1])
        if self.heading_bins > 1:
            best = proposals.heading_scores.argmax(-1, keepdim=True)
            half_bins = 2 * best + proposals.heading_residuals.gather(-1, best)
            yaw = (math.pi - half_bins * math.pi / self.heading_bins) % math.tau - math.pi
        return torch.cat([proposals.center, size, yaw], -1)
