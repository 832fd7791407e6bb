"""Sparse convolution: ``output[v] = sum over k of features[table[v, k]] @ weight[k]``.

The (V, K) int32 table, with -1 for no voxel, makes the convolution what it is:

- submanifold, 3 x 3 x 3: `voxels.neighbor_map`;
- strided, 2 x 2 x 2: `voxels.child_map`;
- transposed, 2 x 2 x 2: `transpose_map` of that.

Weights are (K, in, out). No row may occur twice in a column of the table.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding, pad

from sparse_cmr3d.ops.dispatch import registered
from sparse_cmr3d.ops.loops import blocks


def sparse_conv(features: Tensor, weight: Tensor, table: Tensor, symmetric: bool = False) -> Tensor:
    """(R, in) -> (V, out), differentiable, in the features' precision or that of autocast.

    ``symmetric`` says that the table is a `neighbor_map`, which saves transposing it for the
    gradient.
    """
    return _Convolution.apply(_checked(features, weight, table), weight, table, symmetric)


def sparse_conv_relu(
    features: Tensor, weight: Tensor, table: Tensor, bias: Tensor, residual: Tensor | None = None
) -> Tensor:
    """``relu(sparse_conv(...) + bias + residual)`` in one pass, for inference."""
    features = _checked(features, weight, table)
    return gather_matmul(features, weight.to(features.dtype), table, bias, residual)


def transpose_map(table: Tensor, rows: int) -> Tensor:
    """The (rows, K) table of the same pairs, seen from their other end."""
    count, taps = table.shape
    source = torch.arange(count, dtype=table.dtype, device=table.device)[:, None].expand(-1, taps)
    # Empty entries go to a spare first row.
    return table.new_full((rows + 1, taps), -1).scatter_(0, table.long() + 1, source)[1:]


@registered(lambda rows, weight, table, *_: rows.new_empty((table.shape[0], weight.shape[2])))
def gather_matmul(
    features: Tensor,
    weight: Tensor,
    table: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """The convolution's (V, out) rows. With a bias, ``relu(rows + bias + residual)``."""
    rows, matrix = pad(features, (0, 0, 1, 0)), weight.flatten(0, 1)  # -1 reads a row of zeros
    gathered = (embedding(block + 1, rows) for block in blocks(table, 0, matrix.shape[0]))
    total = torch.cat([_product(block.flatten(1), matrix) for block in gathered])
    if bias is not None:
        total = (total + bias if residual is None else total + bias + residual).relu()
    return total.to(features.dtype)


@registered(
    lambda rows, gradient, table: rows.new_empty(
        (table.shape[1], rows.shape[1], gradient.shape[1]), dtype=_sum_type(rows)
    )
)
def weight_gradient(features: Tensor, gradient: Tensor, table: Tensor) -> Tensor:
    """The weight's (K, in, out) gradient, in float32 at least, from the output's (V, out)."""
    return torch.stack(
        [_product(features[column[column >= 0]].T, gradient[column >= 0]) for column in table.T]
    )


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, table: Tensor, symmetric: bool
    ) -> Tensor:
        weight = weight.to(features.dtype)
        ctx.save_for_backward(features, weight, table)
        ctx.symmetric = symmetric
        return gather_matmul(features, weight, table)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        features, weight, table = ctx.saved_tensors
        to_features = to_weight = None
        if ctx.needs_input_grad[0]:
            if ctx.symmetric:  # whoever is at my offset k has me at the opposite one
                to_features = gather_matmul(gradient, weight.flip(0).mT, table)
            else:
                transposed = transpose_map(table, features.shape[0])
                to_features = gather_matmul(gradient, weight.mT, transposed)
        if ctx.needs_input_grad[1]:
            to_weight = weight_gradient(features, gradient, table)
        return to_features, to_weight, None, None


def _checked(features: Tensor, weight: Tensor, table: Tensor) -> Tensor:
    """The features in the precision of the product, if the shapes fit together."""
    if table.dtype != torch.int32 or weight.shape[:-1] != table.shape[1:] + features.shape[1:]:
        raise ValueError(
            "expected (R, in) features, a (K, in, out) weight and a (V, K) int32 table, not"
            f" {tuple(features.shape)}, {tuple(weight.shape)} and {tuple(table.shape)}"
            f" of {table.dtype}"
        )
    device = features.device.type
    if torch.is_autocast_enabled(device):
        return features.to(torch.get_autocast_dtype(device))
    return features


def _sum_type(rows: Tensor) -> torch.dtype:
    return torch.promote_types(rows.dtype, torch.float32)


def _product(a: Tensor, b: Tensor) -> Tensor:
    with torch.autocast(a.device.type, enabled=False):
        return a.to(_sum_type(a)) @ b.to(_sum_type(a))
