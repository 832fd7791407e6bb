"""Grouping and pooling: a three-layer MLP over (centre, neighbour) pairs, then a maximum.

The first layer is linear, so it is applied once a point: a pair starts as
``source[neighbour] - center[centre]``. Throughout,

- ``source`` is (B, N, C) and ``center`` (B, M, C), both float32;
- ``neighbors`` is (B, M, K) int64, each row's true neighbours first and then -1;
- a weight is (out, in), and its dtype, float32 or bfloat16, is the precision of the product;
- moments are (3, C) float32: the count, sum and sum of squares over the true pairs.

Batch norm needs each layer's moments before the next can start, so training takes three
differentiable steps. Inference, with the norms folded into the weights, takes one.
"""

import torch
from torch import Tensor

from sparse_cmr3d.ops.dense import linear
from sparse_cmr3d.ops.dispatch import accelerated, registered


@accelerated
def pair_moments(source: Tensor, center: Tensor, neighbors: Tensor) -> Tensor:
    """Moments of the first layer."""
    return _moments(_pairs(source, center, neighbors), neighbors)


@accelerated
def pair_linear(
    source: Tensor, center: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The second layer, ``relu(pair * scale + shift) @ weight.T``, and its moments.

    The layout of the rows is the backend's own: pass them to `pair_pool` only.
    """
    hidden = _layer(_pairs(source, center, neighbors) * scale + shift, weight)
    return hidden, _moments(hidden, neighbors)


@accelerated
def pair_pool(
    hidden: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The third layer's (B, M, out) float32 maxima, 0 without a neighbour, and its moments."""
    rows = _layer(hidden * scale + shift, weight)
    return _maximum(rows, neighbors), _moments(rows, neighbors)


@registered(lambda _, center, *rest: center.new_empty((*center.shape[:2], rest[-1].shape[0])))
def pooled_mlp(
    source: Tensor,
    center: Tensor,
    neighbors: Tensor,
    weight2: Tensor,
    bias2: Tensor,
    weight3: Tensor,
    bias3: Tensor,
) -> Tensor:
    """All three layers, each with its ReLU, for inference: (B, M, out) float32.

    The biases are float32. A centre without a neighbour gets zeros.
    """
    first = neighbors[..., :1]  # repeating it in place of the padding moves no maximum
    pairs = _pairs(source, center, neighbors.where(neighbors >= 0, first))
    rows = _layer(_layer(pairs, weight2) + bias2, weight3)
    return (rows.amax(2) + bias3).relu().where(first >= 0, 0)


@accelerated
def grouped_mlp(
    source: Tensor, center: Tensor, neighbors: Tensor, *layers: tuple[Tensor, Tensor]
) -> Tensor:
    """`pooled_mlp` from (B, N, 3 + C) inputs and (B, M, 3) centres, with three (weight, bias)."""
    (weight, bias), second, third = layers
    source, center = linear(source, weight, bias), linear(center, weight[:, :3])
    return pooled_mlp(source, center, neighbors, *second, *third)


def _pairs(source: Tensor, center: Tensor, neighbors: Tensor) -> Tensor:
    scene = torch.arange(source.shape[0], device=source.device)[:, None, None]
    rows = (neighbors.clamp(min=0) + scene * source.shape[1]).flatten()
    pairs = source.flatten(0, 1).index_select(0, rows).unflatten(0, neighbors.shape)
    return pairs - center[:, :, None]


def _layer(rows: Tensor, weight: Tensor) -> Tensor:
    return linear(rows.relu().to(weight.dtype), weight).to(rows.dtype)


def _moments(rows: Tensor, neighbors: Tensor) -> Tensor:
    true = (neighbors >= 0)[..., None].expand_as(rows)
    rows = rows * true
    return torch.stack([term.sum((0, 1, 2)) for term in (true, rows, rows.square())])


def _maximum(rows: Tensor, neighbors: Tensor) -> Tensor:
    true = (neighbors >= 0)[..., None]
    return rows.where(true, -torch.inf).max(2).values.where(true[:, :, 0], 0)
