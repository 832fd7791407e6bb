"""Batch norm on CUDA: launches and gradients."""

from types import NotImplementedType
from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from sparse_cmr3d.ops.cuda import norm_kernels as kernels
from sparse_cmr3d.ops.cuda.channels import accumulators, addressable, dense, multiprocessors

# Programs a multiprocessor: enough to saturate memory, few enough not to queue on the sums.
PROGRAMS = 4


def _over_rows(kernel: Any, rows: Tensor, *arguments: Tensor | float | None) -> None:
    height, width = rows.shape
    strips = triton.cdiv(width, kernels.CHANNELS.value)
    resident = triton.cdiv(PROGRAMS * multiprocessors(rows.device), strips)
    grid = min(triton.cdiv(height, kernels.ROWS.value), resident), strips
    kernel[grid](rows, *arguments, height, width)


def _over_channels(kernel: Any, moments: Tensor, *arguments: Tensor | float) -> None:
    width = moments.shape[1]
    kernel[1, triton.cdiv(width, kernels.CHANNELS.value)](moments, *arguments, width, num_warps=1)


def _covered(rows: Tensor, *vectors: Tensor, residual: Tensor | None = None) -> bool:
    """Whether the kernels take these (R, C) rows, with (C,) vectors that they may write to."""
    return (
        rows.dim() == 2
        and addressable(rows.numel())
        and rows.dtype in (torch.float32, torch.bfloat16, torch.float16)
        and (residual is None or residual.shape == rows.shape)
        and all(v.shape == rows.shape[1:] and v.is_contiguous() for v in vectors)
    )


class _Moments(Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, live: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, live)
        (moments,) = accumulators(rows, (3, rows.shape[1]))
        _over_rows(kernels.moments_forward, rows, live, moments)
        return moments

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_moments: Tensor) -> tuple[Tensor, None]:
        rows, live = ctx.saved_tensors
        d_rows = torch.empty_like(rows)
        _over_rows(kernels.moments_backward, rows, live, d_moments.contiguous(), d_rows)
        return d_rows, None


class _Affine(Function):
    @staticmethod
    def forward(ctx: Any, moments: Tensor, weight: Tensor, *state: Any) -> tuple[Tensor, Tensor]:
        ctx.save_for_backward(moments, weight)
        ctx.eps = state[-1]
        scale, shift = torch.empty_like(moments[0]), torch.empty_like(moments[0])
        _over_channels(kernels.affine_forward, moments, weight, *state, scale, shift)
        return scale, shift

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_scale: Tensor, d_shift: Tensor) -> tuple[Tensor | None, ...]:
        moments, weight = ctx.saved_tensors
        grads = [torch.empty_like(x) for x in (moments, weight, weight)]
        _over_channels(
            kernels.affine_backward, moments, weight, *dense(d_scale, d_shift), *grads, ctx.eps
        )
        return *grads, None, None, None, None


class _AffineRelu(Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None
    ) -> Tensor:
        result = torch.empty_like(rows)
        _over_rows(kernels.relu_forward, rows, scale, shift, residual, result)
        ctx.save_for_backward(rows, scale, result)
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        rows, scale, result = ctx.saved_tensors
        d_residual = torch.empty_like(rows) if ctx.needs_input_grad[3] else None
        grads = torch.empty_like(rows), *accumulators(rows, scale.shape, scale.shape), d_residual
        _over_rows(kernels.relu_backward, rows, scale, result, d_result.contiguous(), *grads)
        return grads


class _NormRelu(Function):
    """Five launches, forward and back, where the three steps apart take nine."""

    @staticmethod
    def forward(
        ctx: Any,
        rows: Tensor,
        residual: Tensor | None,
        live: Tensor | None,
        weight: Tensor,
        *state: Any,
    ) -> Tensor:
        moments, *ctx.zeros = accumulators(rows, (3, len(weight)), weight.shape, weight.shape)
        result = torch.empty_like(rows)
        _over_rows(kernels.moments_forward, rows, live, moments)
        _over_rows(kernels.fused_forward, rows, moments, weight, *state, residual, result)
        ctx.save_for_backward(rows, live, moments, weight, result)
        ctx.eps = state[-1]
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_result: Tensor) -> tuple[Tensor | None, ...]:
        rows, live, moments, weight, result = ctx.saved_tensors
        # The forward pass's zeros save a launch, but serve one backward pass only.
        sums, ctx.zeros = ctx.zeros or accumulators(rows, weight.shape, weight.shape), None
        d_result = d_result.contiguous()
        d_residual = torch.empty_like(rows) if ctx.needs_input_grad[1] else None
        d_rows, d_weight, d_bias = (torch.empty_like(x) for x in (rows, weight, weight))
        _over_rows(kernels.relu_backward, rows, None, result, d_result, None, *sums, d_residual)
        _over_rows(
            kernels.fused_backward, rows, live, moments, weight, result, d_result, *sums,
            d_rows, d_weight, d_bias, ctx.eps,
        )  # fmt: skip
        return d_rows, d_residual, None, d_weight, d_bias, None, None, None, None


def row_moments(rows: Tensor, live: Tensor | None = None) -> Tensor | NotImplementedType:
    return _Moments.apply(rows.contiguous(), live) if _covered(rows) else NotImplemented


def norm_affine(
    moments: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor] | NotImplementedType:
    state = weight, bias, running_mean, running_var
    if not _covered(moments, *state):
        return NotImplemented
    return _Affine.apply(moments.contiguous(), *state, float(momentum), float(eps))


def affine_relu(
    rows: Tensor, scale: Tensor, shift: Tensor, residual: Tensor | None = None
) -> Tensor | NotImplementedType:
    if not _covered(rows, scale, shift, residual=residual):
        return NotImplemented
    added = None if residual is None else residual.contiguous()
    return _AffineRelu.apply(rows.contiguous(), scale, shift, added)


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
) -> Tensor | NotImplementedType:
    state = weight, bias, running_mean, running_var
    if not _covered(rows, *state, residual=residual):
        return NotImplemented
    added = None if residual is None else residual.contiguous()
    return _NormRelu.apply(rows.contiguous(), added, live, *state, float(momentum), float(eps))
