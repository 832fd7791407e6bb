"""What a backbone is: points in, features out."""

from typing import Any

import torch
from torch import Tensor, nn

from sparse_cmr3d.structures.features import Level, Scale, Seeds

SEED_SPACING = 0.25  # metres, for a thousand seeds or two in a room


class Backbone(nn.Module):
    """Turns (B, N, 3) points and their (B, N, F) features into seeds ``width`` wide."""

    width: int
    static_geometry = False  # `geometry` never waits for a GPU, so it can be part of a CUDA graph

    def geometry(self, points: Tensor) -> Any:
        """Whatever depends on the points alone, as tensors in (named) tuples or lists.

        It uses no weights, so loader workers compute it ahead of the step. On CUDA, a tensor whose
        length varies between batches may reach `forward` lengthened with padding rows: -1 in
        integer tensors and 0 in others.
        """
        return ()

    def forward(self, points: Tensor, features: Tensor, geometry: Any) -> Seeds:
        raise NotImplementedError

    @property
    def scales(self) -> list[Scale]:
        """One for each of `levels`, the finest first."""
        return [Scale(SEED_SPACING, self.width)]

    def levels(self, points: Tensor, features: Tensor, geometry: Any) -> list[Level]:
        """Features at each of `scales`. By default the seeds are the one level."""
        seeds = self(points, features, geometry)
        scenes, count = points.shape[:2]
        source = seeds.index + count * torch.arange(scenes, device=points.device)[:, None]
        position, feature, source = (x.flatten(0, 1) for x in (*seeds[:2], source))
        return [Level(position, feature, source, members(source, points))]

    def keep_levels_only(self) -> None:
        """The head will ask for `levels` alone: drop any weights that only `forward` uses."""


def members(source: Tensor, points: Tensor) -> Tensor:
    """(B, V): in which scene of (B, N, 3) points each of (V,) source points lies; -1 in none."""
    scenes, count = points.shape[:2]
    starts = count * torch.arange(scenes, device=points.device)[:, None]
    return (source >= starts) & (source < starts + count)
