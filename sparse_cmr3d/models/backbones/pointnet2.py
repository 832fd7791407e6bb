"""PointNet++, as VoteNet and H3DNet use it."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from sparse_cmr3d.config.ranges import Count, Positive
from sparse_cmr3d.models.backbones.base import Backbone
from sparse_cmr3d.models.layers.abstraction import SetAbstraction
from sparse_cmr3d.models.layers.basic import mlp
from sparse_cmr3d.ops import farthest_point_sample, gather_rows, interpolate, three_nearest
from sparse_cmr3d.structures.features import Seeds


class Pyramid(NamedTuple):
    """The geometry that all towers share."""

    # (B, centers[0]): the sampled points; every level is a prefix of them
    index: Tensor  # type: ignore[assignment]
    groups: list[Tensor]  # each level's (B, M, K) neighbours in the level below
    upsampling: list[tuple[Tensor, Tensor]]  # (B, M, 3) indices and weights, coarsest level first


class Tower(nn.Module):
    """Set abstractions going down, then feature propagation back up to the seeds."""

    def __init__(self, down: list[SetAbstraction], up: list[nn.Sequential]) -> None:
        super().__init__()
        self.down, self.up = nn.ModuleList(down), nn.ModuleList(up)

    def forward(self, levels: list[Tensor], features: Tensor, pyramid: Pyramid) -> Tensor:
        skips = []
        for i, layer in enumerate(self.down):
            features = layer(levels[i], features, levels[i + 1], pyramid.groups[i])
            skips.append(features)
        for layer, nearest, skip in zip(self.up, pyramid.upsampling, skips[-2::-1], strict=False):
            features = layer(torch.cat([interpolate(features, *nearest), skip], -1))
        return features


class PointNet2(Backbone):
    """One or more towers on the same geometry. The seeds are the level with ``seeds`` centres."""

    static_geometry = True

    def __init__(
        self,
        features: int,
        centers: Sequence[Count],
        radii: Sequence[Positive],
        neighbors: Sequence[Count],
        widths: Sequence[Sequence[Count]],
        seeds: Count,
        width: Count,
        towers: Count = 1,
    ) -> None:
        super().__init__()
        self.centers, self.seeds, self.width = list(centers), seeds, width
        if seeds not in self.centers[:-1] or self.centers != sorted(set(centers), reverse=True):
            raise ValueError(f"centers {centers} must fall, with seeds={seeds} before the last")
        if not len(centers) == len(radii) == len(neighbors) == len(widths):
            raise ValueError("centers, radii, neighbors and widths need one entry a level each")
        outputs = [layer[-1] for layer in widths]
        skips = outputs[self.centers.index(seeds) : -1][::-1]

        def tower() -> Tower:
            down = zip([features, *outputs[:-1]], widths, radii, neighbors, strict=True)
            up = zip([outputs[-1]] + [width] * len(skips), skips, strict=False)
            return Tower(
                [SetAbstraction(*layer) for layer in down],
                [mlp(coarse + skip, width, width) for coarse, skip in up],
            )

        self.towers = nn.ModuleList(tower() for _ in range(towers))
        self.fuse = mlp(towers * width, towers * width // 2, width) if towers > 1 else nn.Identity()

    def geometry(self, points: Tensor) -> Pyramid:
        # Sampling a farthest-point sequence again gives its prefix, so one sampling serves all.
        index = farthest_point_sample(points, self.centers[0])
        levels = self._levels(points, index)
        tower = cast(Tower, self.towers[0])
        groups = [
            cast(SetAbstraction, layer).group(levels[i], levels[i + 1])
            for i, layer in enumerate(tower.down)
        ]
        upsampling = [three_nearest(levels[-1 - i], levels[-2 - i]) for i in range(len(tower.up))]
        return Pyramid(index, groups, upsampling)

    def forward(self, points: Tensor, features: Tensor, geometry: Pyramid) -> Seeds:
        levels = self._levels(points, geometry.index)
        fused = self.fuse(torch.cat([t(levels, features, geometry) for t in self.towers], -1))
        return Seeds(levels[1][:, : self.seeds], fused, geometry.index[:, : self.seeds])

    def _levels(self, points: Tensor, index: Tensor) -> list[Tensor]:
        sampled = gather_rows(points, index)
        return [points, *(sampled[:, :count] for count in self.centers)]
