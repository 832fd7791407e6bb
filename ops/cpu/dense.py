"""Float32 products, which torch gives to MKL, and MKL runs at half the speed on AMD's processors.

Inference takes our own kernel, which shares its rows among threads of either kind. Training takes
a 1 x 1 convolution, which torch gives to oneDNN.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import conv2d

from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, empty, widened, zeros
from sparse_cmr3d.ops.cpu.codegen.matmul import matmul_bias
from sparse_cmr3d.ops.cpu.codegen.simd import LANES
from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.ops.cpu.threads import part_count, run_parts

# Below this many multiplications, setting either up costs more than it saves.
_SMALL = 2**23
_TILE = 96  # rows


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    tensors = (x, weight) if bias is None else (x, weight, bias)
    if torch.is_autocast_enabled("cpu") or any(t.dtype != torch.float32 for t in tensors):
        return NotImplemented
    fit = weight.shape[1:] == x.shape[-1:] and (bias is None or bias.shape == weight.shape[:1])
    if not fit or x.numel() * len(weight) < _SMALL:
        return NotImplemented
    rows = x.reshape(-1, x.shape[-1])
    if not (torch.is_grad_enabled() and any(t.requires_grad for t in tensors)):
        rows = _infer(as_array(rows), weight, bias)
    elif torch.backends.mkl.is_available():
        image = rows[None, :, None].permute(0, 3, 1, 2)
        rows = conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1)
    else:
        return NotImplemented
    return rows.reshape(*x.shape[:-1], len(weight))


def _infer(rows: np.ndarray, weight: Tensor, bias: Tensor | None) -> Tensor:
    right = widened(weight.T, LANES)
    shift = zeros(right.shape[1]) if bias is None else widened(bias, LANES)
    output, parts = empty(len(rows), len(shift)), part_count(len(rows), len(rows) * right.size)

    def multiply(part: int) -> None:
        own = slice(len(rows) * part // parts, len(rows) * (part + 1) // parts)
        _multiply(rows[own], right, shift, output[own])

    run_parts(multiply, parts)
    return as_tensor(np.ascontiguousarray(output[:, : len(weight)]))


@kernel
def _multiply(rows: np.ndarray, right: np.ndarray, bias: np.ndarray, output: np.ndarray) -> None:
    for start in range(0, len(rows), _TILE):
        matmul_bias(rows[start : start + _TILE], right, bias, output[start:])
