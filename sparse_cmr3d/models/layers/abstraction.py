"""Set abstraction: each centre summarises the points in a ball around it."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor
from torch.nn.functional import linear

from sparse_cmr3d.models.layers.basic import Dense, NormReLU, mlp
from sparse_cmr3d.ops import ball_query
from sparse_cmr3d.ops.norm import affine_relu
from sparse_cmr3d.ops.pooling import grouped_mlp, pair_linear, pair_moments, pair_pool


class SetAbstraction(torch.nn.Module):
    """A three-layer MLP on each neighbour's (offset / radius, feature), then the maximum.

    Only true neighbours count: short lists are not padded with repeats, on any device.
    """

    def __init__(self, inputs: int, widths: Sequence[int], radius: float, neighbors: int) -> None:
        super().__init__()
        if len(widths) != 3:
            raise ValueError(f"a set abstraction has three layers, not {list(widths)}")
        if radius <= 0:
            raise ValueError(f"a radius must be above 0, not {radius}")
        self.radius, self.neighbors = radius, neighbors
        self.layers = mlp(3 + inputs, *widths)

    def group(self, points: Tensor, centers: Tensor, valid: Tensor | None = None) -> Tensor:
        """(B, N, 3), (B, M, 3) -> (B, M, neighbors) indices of ``valid`` points, padded with -1."""
        return ball_query(points.detach(), centers.detach(), self.radius, self.neighbors, valid)

    def forward(self, points: Tensor, features: Tensor, centers: Tensor, group: Tensor) -> Tensor:
        """(B, N, 3), (B, N, C), (B, M, 3), (B, M, K) -> (B, M, widths[-1]); 0 in an empty ball."""
        first, second, third = (cast(Dense, layer).linear for layer in self.layers)
        kind = points.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else points.dtype
        with torch.autocast(kind, enabled=False):
            # The first layer is linear, so it runs once a point and once a centre, not once a pair.
            # Recentring keeps the difference of the two exact.
            origin = centers.detach().mean(1, keepdim=True)
            source = torch.cat([(points - origin) / self.radius, features], -1)
            center = (centers - origin) / self.radius
            if first.bias is not None:
                rest = ((layer.weight.to(dtype), layer.bias) for layer in (second, third))
                return grouped_mlp(source, center, group, (first.weight, first.bias), *rest)
            source, center = first(source), linear(center, first.weight[:, :3])
            return self._normalized(source, center, group, second.weight, third.weight, dtype)

    def _normalized(
        self,
        source: Tensor,
        center: Tensor,
        group: Tensor,
        weight2: Tensor,
        weight3: Tensor,
        dtype: torch.dtype,
    ) -> Tensor:
        """The rest of the MLP, while its batch norms are not folded away."""
        norm1, norm2, norm3 = (cast(NormReLU, layer.norm) for layer in self.layers)
        scale, shift = norm1.affine(pair_moments(source, center, group) if self.training else None)
        hidden, moments = pair_linear(source, center, group, scale, shift, weight2.to(dtype))
        # Pooling comes before the last norm, so a channel with a negative gain needs its minimum.
        sign = 1 - 2 * (norm3.weight < 0).to(source.dtype)
        flipped = (weight3 * sign[:, None]).to(dtype)
        pooled, moments = pair_pool(hidden, group, *norm2.affine(moments), flipped)
        one = torch.ones_like(sign)
        scale, shift = norm3.affine(moments * torch.stack([one, sign, one]))
        result = affine_relu(pooled.flatten(0, 1), scale * sign, shift).view_as(pooled)
        return result * (group[..., :1] >= 0)
