"""Batch norm in three steps, so that its moments can be fused into other kernels or shared.

Moments are (3, C) float32: each channel's count, sum and sum of squares. They add across
processes.
"""

import torch
from torch import Tensor

from sparse_cmr3d.ops.dispatch import accelerated


@accelerated
def row_moments(rows: Tensor, live: Tensor | None = None) -> Tensor:
    """Moments of (R, C) rows, or of the first ``live`` of them (a scalar on their device)."""
    index = torch.arange(len(rows), device=rows.device)[:, None]
    true = (index < (len(rows) if live is None else live)).expand_as(rows)
    rows = rows.where(true, 0).to(torch.promote_types(rows.dtype, torch.float32))
    return torch.stack([term.sum(0) for term in (true, rows, rows.square())])


@accelerated
def norm_affine(
    moments: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor]:
    """The (C,) scale and shift that normalise rows with these moments.

    Updates the running statistics in place, unless there are fewer than two rows.
    """
    count = moments[0].detach()
    mean = moments[1] / count.clamp(min=1)
    var = (moments[2] / count.clamp(min=1) - mean.square()).clamp(min=0)
    with torch.no_grad():
        step = (count > 1).to(running_mean.dtype) * momentum
        running_mean.lerp_(mean, step)
        running_var.lerp_(var * count / (count - 1).clamp(min=1), step)
    scale = weight * (var + eps).rsqrt()
    return scale, bias - mean * scale


@accelerated
def affine_relu(
    rows: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None = None
) -> Tensor:
    """``relu(rows * scale + shift + residual)`` for (R, C) rows, in their dtype."""
    result = torch.addcmul(shift, rows, scale)
    return (result if residual is None else result + residual).relu().to(rows.dtype)


@accelerated
def norm_relu(
    rows: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
    residual: Tensor | None = None,
    live: Tensor | None = None,
) -> Tensor:
    """The three steps in one, for a process that trains alone."""
    state = weight, bias, running_mean, running_var, momentum, eps
    return affine_relu(rows, *norm_affine(row_moments(rows, live), *state), residual)
