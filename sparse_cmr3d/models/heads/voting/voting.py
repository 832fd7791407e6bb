"""Hough voting: seeds vote for a spot, and nearby votes are pooled into clusters."""

from collections.abc import Sequence

from torch import nn
from torch.nn.functional import normalize

from sparse_cmr3d.config.ranges import Count, Positive
from sparse_cmr3d.models.layers.abstraction import SetAbstraction
from sparse_cmr3d.models.layers.basic import Linear, Readout, mlp
from sparse_cmr3d.models.layers.context import GCM, HCM, PCM
from sparse_cmr3d.ops import farthest_point_sample, gather_rows
from sparse_cmr3d.structures.features import Seeds
from sparse_cmr3d.structures.votes import Clusters


class Voting(nn.Module):
    """GCM, votes, clustering, PCM and HCM. With ``clusters=None``, every vote is a cluster."""

    def __init__(
        self,
        seed_width: int,
        widths: Sequence[Count],
        radius: Positive,
        neighbors: Count,
        groups: Count,
        gcm: bool,
        pcm: bool,
        hcm: bool,
        clusters: int | None = None,
    ) -> None:
        super().__init__()
        self.clusters, self.width = clusters, widths[-1]
        self.gcm = GCM(seed_width, groups) if gcm else nn.Identity()
        self.mlp = mlp(seed_width, seed_width, seed_width)
        self.offset = Readout(seed_width, 3)
        self.residual = Linear(seed_width, seed_width)
        self.pool = SetAbstraction(seed_width, widths, radius, neighbors)
        self.pcm = PCM(self.width, groups) if pcm else nn.Identity()
        self.hcm = HCM(seed_width, self.width) if hcm else None

    def forward(self, seeds: Seeds) -> Clusters:
        feature = self.gcm(seeds.feature)
        hidden = self.mlp(feature)
        position = votes = seeds.position + self.offset(hidden)
        feature = normalize((feature + self.residual(hidden)).to(votes.dtype), dim=-1, eps=1e-8)
        if self.clusters is not None:
            spread = votes.detach() if self.training else seeds.position
            position = gather_rows(votes, farthest_point_sample(spread, self.clusters))
        pooled = self.pool(votes, feature, position, self.pool.group(votes, position))
        feature = self.pcm(pooled)
        if self.hcm is not None:
            feature = feature + self.hcm(pooled, seeds.feature)
        return Clusters(votes, position, feature)
