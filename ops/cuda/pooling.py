"""Grouping and pooling on CUDA: tile shapes, launches and gradients.

The second layer's rows are (B * M * K, C) in the weight's dtype. The padding among them, and in
their gradient, is never written or read. The third layer's rows are not stored at all.
"""

from types import NotImplementedType
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from sparse_cmr3d.ops.cuda import pooling_kernels as kernels
from sparse_cmr3d.ops.cuda.channels import accumulators, addressable, dense, multiprocessors

# With these, every kernel fits in the 99 KB of shared memory that consumer cards have.
TILE_BYTES = 16 * 1024
WEIGHT_BYTES = 32 * 1024
# The largest backward pass, in float32 accumulators, that four warps hold without spilling.
FOUR_WARPS = 12 * 1024
# Persistent programs a multiprocessor: about as many as its registers hold at once.
MOMENTS_PROGRAMS, FORWARD_PROGRAMS, BACKWARD_PROGRAMS = 6, 4, 2


class _Tiling(NamedTuple):
    """How the pairs of (B, M, K) neighbours, each ``width`` wide, are cut into tiles."""

    neighbors: Tensor
    width: int

    @property
    def channels(self) -> int:
        return _padded(self.width)

    @property
    def slots(self) -> int:
        return triton.next_power_of_2(self.neighbors.shape[2])

    @property
    def pairs(self) -> int:
        return max(self.slots, 64 if self.channels <= 64 else 32)

    def block(self, weight: Tensor) -> int:
        """How many of a layer's outputs one program takes."""
        fitting = min(WEIGHT_BYTES // self.channels, TILE_BYTES // self.pairs) // weight.itemsize
        return min(_padded(len(weight)), fitting, 128)

    def blocks(self, weight: Tensor) -> int:
        return triton.cdiv(len(weight), self.block(weight))

    def fits(self, dtype: torch.dtype) -> bool:
        return (
            dtype in (torch.float32, torch.bfloat16)
            and addressable(self.neighbors.numel() * self.width)
            and self.channels * self.pairs * dtype.itemsize <= TILE_BYTES
            and self.slots <= 128  # the winning slot is an int8
        )

    def launch(
        self,
        kernel: Any,
        rows: Tensor,
        *tensors: Tensor | None,
        programs: int,
        warps: int = 4,
        layer: Tensor | None = None,
    ) -> None:
        """Run a kernel over ``rows``, with ``layer`` as the weight if it has one."""
        scenes, centers, limit = self.neighbors.shape
        group, blocks = self.pairs // self.slots, 1
        shape: dict[str, int | str] = {"WIDTH": self.width, "CHANNELS": self.channels}
        if layer is not None:
            blocks = self.blocks(layer)
            shape.update(OUTPUTS=len(layer), BLOCK=self.block(layer), PRECISION=_precision(layer))
        resident = triton.cdiv(programs * multiprocessors(rows.device), blocks)
        grid = min(triton.cdiv(scenes * centers, group), resident), blocks
        points = rows.shape[1] if rows.dim() == 3 else 2**31 - 1  # stored rows need no bound
        kernel[grid](
            rows, *tensors, self.neighbors, scenes * centers, centers, points,
            K=limit, SLOTS=self.slots, GROUP=group, **shape, num_warps=warps, num_stages=1,
        )  # fmt: skip


def _padded(width: int) -> int:
    return max(32, triton.next_power_of_2(width))


def _precision(weight: Tensor) -> str:
    """Three TF32 products are as accurate as one in float32, and faster."""
    exact = weight.dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision != "tf32"
    return "tf32x3" if exact else "tf32"


def _covered(source: Tensor, center: Tensor, neighbors: Tensor, weight: Tensor | None) -> bool:
    """Whether the kernels take these pairs: with a weight, through both layers."""
    if weight is None:  # nothing goes to shared memory, so the larger tiles will do
        fits = _Tiling(neighbors, source.shape[2]).fits(torch.bfloat16)
    else:
        fits = all(_Tiling(neighbors, width).fits(weight.dtype) for width in weight.shape)
    return (
        fits
        and source.dtype == center.dtype == torch.float32
        and addressable(source.numel())
        and center.shape == (len(source), neighbors.shape[1], source.shape[2])
        and len(neighbors) == len(source)
        and (weight is None or weight.shape[1] == source.shape[2])
    )


def _layer(
    rows: Tensor,
    center: Tensor | None,
    neighbors: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    weight: Tensor,
    bias: Tensor | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """The second layer given ``center``, else the third: result, winning slots and moments.

    Without ``scale`` it is inference, which needs the result alone.
    """
    training, outputs = scale is not None, len(weight)
    winner = moments = None
    if center is not None:
        result = weight.new_empty(neighbors.numel(), outputs)
        moments = accumulators(rows, (3, outputs))[0] if training else None
    elif training:
        result, moments = accumulators(rows, (*neighbors.shape[:2], outputs), (3, outputs))
        winner = torch.empty_like(result, dtype=torch.int8)
    else:
        result = rows.new_zeros(*neighbors.shape[:2], outputs, dtype=torch.float32)
    _Tiling(neighbors, rows.shape[-1]).launch(
        kernels.layer_forward, rows, center, scale, shift, weight, bias, result, winner, moments,
        programs=FORWARD_PROGRAMS, layer=weight,
    )  # fmt: skip
    return result, winner, moments


class _Moments(Function):
    @staticmethod
    def forward(ctx: Any, source: Tensor, center: Tensor, neighbors: Tensor) -> Tensor:
        ctx.save_for_backward(source, center, neighbors)
        moments = source.new_zeros(3, source.shape[2])
        _Tiling(neighbors, source.shape[2]).launch(
            kernels.moments_forward, source, center, moments, programs=MOMENTS_PROGRAMS
        )
        return moments

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_moments: Tensor) -> tuple[Tensor | None, ...]:
        source, center, neighbors = ctx.saved_tensors
        grads = accumulators(source, source.shape, center.shape)
        _Tiling(neighbors, source.shape[2]).launch(
            kernels.moments_backward, source, center, d_moments.contiguous(), *grads,
            programs=MOMENTS_PROGRAMS,
        )  # fmt: skip
        return *grads, None


class _Layer(Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor | None]:
        result, winner, moments = _layer(*inputs)
        ctx.save_for_backward(*inputs, winner)
        return result, moments

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_result: Tensor, d_moments: Tensor) -> tuple[Tensor | None, ...]:
        rows, center, neighbors, scale, shift, weight, winner = ctx.saved_tensors
        tiling = _Tiling(neighbors, rows.shape[-1])
        shapes = scale.shape, shift.shape, weight.shape
        if center is None:
            # Anomaly detection would take stale bytes in the padding for a fault.
            allocate = rows.new_zeros if torch.is_anomaly_enabled() else rows.new_empty
            d_rows, d_center = allocate(tiling.blocks(weight), *rows.shape), None
            d_parameters = accumulators(rows, *shapes)
        else:
            d_rows, d_center, *d_parameters = accumulators(rows, rows.shape, center.shape, *shapes)
        held = tiling.block(weight) * (tiling.channels + tiling.pairs)
        warps = 4 if held * weight.itemsize // 2 <= FOUR_WARPS else 8
        tiling.launch(
            kernels.layer_backward, rows, center, scale, shift, weight, winner,
            *dense(d_result, d_moments), d_rows, d_center, *d_parameters,
            programs=BACKWARD_PROGRAMS * 4 // warps, warps=warps, layer=weight,
        )  # fmt: skip
        if center is None:
            d_rows = sum(d_rows[1:], start=d_rows[0])
        return d_rows, d_center, None, *d_parameters


def pair_moments(source: Tensor, center: Tensor, neighbors: Tensor) -> Tensor | NotImplementedType:
    if not _covered(source, center, neighbors, None):
        return NotImplemented
    return _Moments.apply(*dense(source, center, neighbors))


def pair_linear(
    source: Tensor, center: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor] | NotImplementedType:
    if not _covered(source, center, neighbors, weight):
        return NotImplemented
    return _Layer.apply(*dense(source, center, neighbors, scale, shift, weight))


def pair_pool(
    hidden: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor] | NotImplementedType:
    if hidden.dim() != 2:  # the plain version's rows
        return NotImplemented
    _check_third(hidden, weight)
    return _Layer.apply(hidden, None, *dense(neighbors, scale, shift, weight))


def pooled_mlp(
    source: Tensor,
    center: Tensor,
    neighbors: Tensor,
    weight2: Tensor,
    bias2: Tensor,
    weight3: Tensor,
    bias3: Tensor,
) -> Tensor | NotImplementedType:
    inputs = dense(source, center, neighbors, weight2, bias2, weight3, bias3)
    wants_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    if wants_gradient or not _covered(source, center, neighbors, weight2):
        return NotImplemented
    source, center, neighbors, weight2, bias2, weight3, bias3 = inputs
    hidden = _layer(source, center, neighbors, None, None, weight2)[0]
    _check_third(hidden, weight3)
    return _layer(hidden, None, neighbors, None, bias2, weight3, bias3)[0]


def _check_third(hidden: Tensor, weight: Tensor) -> None:
    if (weight.dtype, weight.shape[1]) != (hidden.dtype, hidden.shape[1]):
        raise ValueError(
            f"the third weight must be (out, {hidden.shape[1]}) and {hidden.dtype} like the "
            f"second, not {tuple(weight.shape)} and {weight.dtype}"
        )
