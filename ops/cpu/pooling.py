"""Grouping and pooling on the true pairs alone, with every step fused around its matrix product.

Of all the pairs' rows only the second layer's are stored. The first layer is gathered again for
the backward pass. The third layer's moments follow from the sum and the Gram matrix of its input,
and its maxima pass their gradient to one row each, so its rows are never needed again.
"""

from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable
from torch.nn.functional import pad

from sparse_cmr3d.ops.cpu import pooling_kernels as kernels
from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, empty, zeros
from sparse_cmr3d.ops.cpu.codegen.simd import LANES
from sparse_cmr3d.ops.cpu.pairs import Gradients, Pairs, scatter

Layer = tuple[Tensor, Tensor]

_FEW_CHANNELS = 8
_PRECISIONS = torch.float32, torch.bfloat16
# So few pairs that all of the next tile's source rows can arrive during this one's products.
_INFERENCE_TILE = 12


def pair_moments(source: Tensor, center: Tensor, neighbors: Tensor) -> Tensor:
    if source.dtype != torch.float32:
        return NotImplemented
    pairs = _pairs(source, center, neighbors)
    return _Moments.apply(pairs, _widen(source), _widen(center))[:, : source.shape[2]]


def pair_linear(
    source: Tensor, center: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The rows are (true pairs, out rounded up to `LANES`), in the weight's dtype."""
    if weight.dtype not in _PRECISIONS:
        return NotImplemented
    for width in (source.shape[2], len(scale)):
        _check_weight(weight, len(weight), width)
    pairs = _pairs(source, center, neighbors)
    hidden, moments = _Linear.apply(
        pairs, _widen(source), _widen(center), _affine(scale, shift), _widen_weight(weight)
    )
    return hidden, moments[:, : len(weight)]


def pair_pool(
    hidden: Tensor, neighbors: Tensor, scale: Tensor, shift: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    if hidden.ndim != 2:  # the plain `pair_linear` made them
        return NotImplemented
    _check_weight(weight, len(weight), len(scale))
    pairs, affine, out = Pairs.of(neighbors), _affine(scale, shift), len(weight)
    if hidden.shape != (len(pairs.sources), affine.shape[1]) or hidden.dtype != weight.dtype:
        raise ValueError("expected the rows of pair_linear, for these neighbours and this dtype")
    # In float64, the weight's two gradients meet, and mostly cancel, before they are rounded.
    exact = _widen_weight(weight).double()
    maxima, total, gram = _Pool.apply(pairs, hidden, affine, exact)
    sums = exact @ total
    moments = torch.full_like(sums, len(hidden)), sums, (exact @ gram * exact).sum(1)
    return _by_center(maxima, neighbors, out), torch.stack(moments)[:, :out].float()


def pooled_mlp(
    source: Tensor,
    center: Tensor,
    neighbors: Tensor,
    weight2: Tensor,
    bias2: Tensor,
    weight3: Tensor,
    bias3: Tensor,
) -> Tensor:
    return _infer(source, center, neighbors, (weight2, bias2), (weight3, bias3))


def grouped_mlp(source: Tensor, center: Tensor, neighbors: Tensor, *layers: Layer) -> Tensor:
    """A few channels are cheaper to multiply once a pair than a wide row is to fetch."""
    if source.shape[2] > _FEW_CHANNELS:
        return NotImplemented
    return _infer(source, pad(center, (0, source.shape[2] - 3)), neighbors, *layers)


def _infer(source: Tensor, center: Tensor, neighbors: Tensor, *layers: Layer) -> Tensor:
    """Through all three layers, or through the last two."""
    (weight2, _), (weight3, _) = layers[-2:]
    if weight2.dtype not in _PRECISIONS or weight3.dtype != weight2.dtype:
        return NotImplemented
    if torch.is_grad_enabled() and any(x.requires_grad for x in chain((source, center), *layers)):
        return NotImplemented
    pairs, width = _pairs(source, center, neighbors), source.shape[2]
    widths = [width, *(len(bias) for _, bias in layers)]
    for (weight, _), (inputs, outputs) in zip(layers, pairwise(widths), strict=True):
        _check_weight(weight, outputs, inputs)

    second, third = ((as_array(_widen_weight(w).T), as_array(_widen(b))) for w, b in layers[-2:])
    if len(layers) == 3:
        first = as_array(_widen(layers[0][0].T)), as_array(_widen(layers[0][1]))
        ends = _rows(source.float()), _rows(center.float())
    else:
        first, ends = None, (_rows(_widen(source)), _rows(_widen(center)))
    maxima = zeros(len(pairs.starts) - 1, len(third[1]))

    def work(share: Pairs) -> None:
        rows = (empty(_INFERENCE_TILE, len(w), dtype=w.dtype) for w, _ in (second, third))
        inputs = empty(_INFERENCE_TILE, width)
        kernels.infer(share, *ends, first, second, third, maxima, inputs, *rows)

    pairs.map(work)
    return _by_center(as_tensor(maxima), neighbors, len(weight3))


class _Moments(Function):
    @staticmethod
    def forward(ctx: Any, pairs: Pairs, source: Tensor, center: Tensor) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(source, center)
        ends, width = (_rows(source), _rows(center)), source.shape[2]

        def work(share: Pairs) -> np.ndarray:
            moments = _sums(3, width)
            kernels.moments_forward(share, *ends, moments, empty(share.capacity, width))
            return moments

        return _total(pairs.map(work)).float()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_moments: Tensor) -> tuple[Tensor | None, ...]:
        source, center = ctx.saved_tensors
        inputs, width = (_rows(source), _rows(center), as_array(grad_moments)), source.shape[2]

        def work(share: Pairs, grads: Gradients) -> None:
            kernels.moments_backward(share, *inputs, grads, empty(share.capacity, width))

        return None, *scatter(ctx.pairs, source, center, work)[:2]


class _Linear(Function):
    @staticmethod
    def forward(
        ctx: Any, pairs: Pairs, source: Tensor, center: Tensor, affine: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor]:
        inputs = _rows(source), _rows(center), as_array(affine), as_array(weight.T)
        (out, width), precision, tile = weight.shape, inputs[3].dtype, pairs.capacity
        rows = empty(len(pairs.sources), out, dtype=precision)

        def work(share: Pairs) -> np.ndarray:
            moments = _sums(3, out)
            scratch = empty(tile, width), empty(tile, width, dtype=precision)
            kernels.linear_forward(share, *inputs, rows, moments, *scratch)
            return moments

        moments, hidden = _total(pairs.map(work)), as_tensor(rows)
        ctx.pairs = pairs
        ctx.save_for_backward(source, center, affine, weight, hidden)
        return hidden, moments.float()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_hidden: Tensor, grad_moments: Tensor) -> tuple[Tensor | None, ...]:
        source, center, affine, weight, hidden = ctx.saved_tensors
        inputs = _rows(source), _rows(center), as_array(affine), as_array(weight), as_array(hidden)
        pulls = as_array(grad_hidden), as_array(grad_moments)
        (out, width), precision, tile = weight.shape, inputs[3].dtype, ctx.pairs.capacity

        def work(share: Pairs, grads: Gradients) -> tuple[np.ndarray, np.ndarray]:
            sums = _sums(2, width), _sums(out, width)
            forward = empty(tile, width), empty(tile, width, dtype=precision)
            backward = empty(tile, width), empty(tile, out, dtype=precision)
            kernels.linear_backward(share, *inputs, *pulls, grads, *sums, *forward, *backward)
            return sums

        grad_source, grad_center, sums = scatter(ctx.pairs, source, center, work)
        return None, grad_source, grad_center, *map(_total, zip(*sums, strict=True))


class _Pool(Function):
    @staticmethod
    def forward(
        ctx: Any, pairs: Pairs, hidden: Tensor, affine: Tensor, weight: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        inputs = as_array(hidden), as_array(affine), as_array(weight.T.to(hidden.dtype))
        (out, width), precision, tile = weight.shape, inputs[0].dtype, pairs.capacity
        maxima, winners = (empty(len(pairs.starts) - 1, out) for _ in range(2))

        def work(share: Pairs) -> tuple[np.ndarray, np.ndarray]:
            sums = _sums(3, width), _sums(width, width)
            scratch = empty(tile, width, dtype=precision), empty(tile, out)
            kernels.pool_forward(share, *inputs, maxima, winners, *sums, *scratch)
            return sums

        moments, gram = map(_total, zip(*pairs.map(work), strict=True))
        ctx.pairs = pairs
        ctx.save_for_backward(hidden, affine, weight, as_tensor(winners))
        return as_tensor(maxima), moments[1], gram

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        hidden, affine, weight, winners = ctx.saved_tensors
        grad_maxima, grad_total, grad_gram = grad_outputs
        symmetric = (grad_gram + grad_gram.T).to(hidden.dtype)
        inputs = as_array(hidden), as_array(affine), as_array(weight.float()), as_array(winners)
        pulls = as_array(grad_maxima), as_array(grad_total.float()), as_array(symmetric)
        (out, width), precision, tile = weight.shape, inputs[0].dtype, ctx.pairs.capacity
        grad_hidden = empty(*hidden.shape, dtype=precision)

        def work(share: Pairs) -> tuple[np.ndarray, np.ndarray]:
            sums = _sums(2, width), zeros(out, width)
            scratch = empty(tile, width, dtype=precision), empty(tile, width)
            kernels.pool_backward(share, *inputs, *pulls, grad_hidden, *sums, *scratch)
            return sums

        return None, as_tensor(grad_hidden), *map(_total, zip(*ctx.pairs.map(work), strict=True))


def _pairs(source: Tensor, center: Tensor, neighbors: Tensor) -> Pairs:
    """The kernels check nothing, so every shape is checked before they run."""
    if len(source) != len(center) or center.shape != (*neighbors.shape[:2], source.shape[2]):
        shapes = ", ".join(str(tuple(x.shape)) for x in (source, center, neighbors))
        raise ValueError(f"expected (B, N, C), (B, M, C) and (B, M, K), got {shapes}")
    return Pairs.of(neighbors, source.shape[1])


def _check_weight(weight: Tensor, *shape: int) -> None:
    if weight.shape != shape:
        raise ValueError(f"expected a weight of shape {shape}, got {tuple(weight.shape)}")


def _widen(values: Tensor) -> Tensor:
    """In float32, with channels of zeros up to a whole number of vectors."""
    missing = -values.shape[-1] % LANES
    return pad(values.float(), (0, missing)) if missing else values.float()


def _widen_weight(weight: Tensor) -> Tensor:
    outputs, inputs = (-size % LANES for size in weight.shape)
    return pad(weight, (0, inputs, 0, outputs)) if inputs or outputs else weight


def _affine(scale: Tensor, shift: Tensor) -> Tensor:
    return _widen(torch.stack([scale, shift]))


def _rows(values: Tensor) -> np.ndarray:
    return as_array(values.flatten(0, 1))


def _by_center(maxima: Tensor, neighbors: Tensor, width: int) -> Tensor:
    return maxima.unflatten(0, neighbors.shape[:2])[..., :width]


def _sums(*shape: int) -> np.ndarray:
    return zeros(*shape, dtype=np.float64)


def _total(by_share: Any) -> Tensor:
    return torch.from_numpy(sum(by_share))
