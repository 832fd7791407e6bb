"""CMR3D's three context modules."""

import torch
from torch import Tensor, nn

from sparse_cmr3d.models.layers.basic import Linear


class CGNL(nn.Module):
    """Compact generalised non-local attention (Yue et al., 2018), linear in the points."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__()
        if width % (2 * groups):
            raise ValueError(f"a width of {width} does not divide into 2 x {groups} groups")
        self.groups = groups
        self.project = Linear(width, 3 * width // 2, bias=False)
        inner = width // 2 // groups
        self.restore = nn.Parameter(torch.randn(groups, inner, width // groups) * inner**-0.5)
        # A bias here would be cancelled by the batch norms downstream.
        self.norm = nn.LayerNorm(width, bias=False)
        nn.init.constant_(self.norm.weight, 0.1)  # the block starts close to the identity

    def forward(self, x: Tensor) -> Tensor:
        """(B, N, C) -> the same."""
        theta, phi, g = self.project(x).unflatten(-1, (3, self.groups, -1)).unbind(2)
        affinity = (phi * g).mean((1, 3), keepdim=True)
        y = torch.einsum("bngi,gio->bngo", theta * affinity, self.restore)
        return x + self.norm(y.flatten(2))


class GCM(CGNL):
    """Geometric context: the (B, S, C) seeds attend to one another before they vote."""


class PCM(nn.Sequential):
    """Proposal context: the (B, P, C) clusters attend to one another, twice."""

    def __init__(self, width: int, groups: int) -> None:
        super().__init__(CGNL(width, groups), CGNL(width, groups))


class HCM(nn.Module):
    """Hybrid context: one summary of the whole scene, to add to every cluster."""

    def __init__(self, seed_width: int, width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(width + seed_width, width), nn.ReLU(), nn.Linear(width, width, bias=False)
        )

    def forward(self, clusters: Tensor, seeds: Tensor) -> Tensor:
        """(B, P, C), (B, S, C') -> (B, 1, C)."""
        return self.mlp(torch.cat([clusters.amax(1), seeds.amax(1)], -1))[:, None]
