# mypy: allow-untyped-defs
"""Pieces shared by the norm and pooling kernels.

Their tiles are (channels, rows). That is the transpose of the tensors in memory, and costs
nothing to load; it puts a product's rows within a thread, where they are cheap to reduce.
"""

from functools import cache

import torch
import triton
import triton.language as tl
from torch import Tensor


@cache
def multiprocessors(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    return torch.cuda.get_device_properties(device).multi_processor_count


def addressable(elements: int) -> bool:
    """Whether there is any work, and 32-bit offsets reach all of it."""
    return 0 < elements < 2**31


def dense(*tensors: Tensor) -> list[Tensor]:
    return [tensor.contiguous() for tensor in tensors]


def accumulators(like: Tensor, *shapes: tuple[int, ...]) -> list[Tensor]:
    """Float32 zeros of several shapes from one fill, each aligned for vector access."""
    counts = [torch.Size(shape).numel() for shape in shapes]
    spans = [triton.cdiv(count, 32) * 32 for count in counts]
    parts = like.new_zeros(sum(spans), dtype=torch.float32).split(spans)
    return [part[:n].view(shape) for part, n, shape in zip(parts, counts, shapes, strict=True)]


@triton.jit
def relu(x):
    return tl.maximum(x, 0.0, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def load_channels(vector, channel, width):
    return tl.load(vector + channel, mask=channel < width, other=0.0).to(tl.float32)


@triton.jit
def store_channels(vector, channel, width, values):
    tl.store(vector + channel, values, mask=channel < width)


@triton.jit
def add_channels(vector, channel, width, values):
    tl.atomic_add(vector + channel, values, mask=channel < width, sem="relaxed")


@triton.jit
def _cells(matrix, channel, width, row, wanted):
    pointers = matrix + row[None, :] * width + channel[:, None]
    return pointers, (channel < width)[:, None] & wanted[None, :]


@triton.jit
def load_rows(matrix, channel, width, row, wanted):
    """The float32 tile of a (?, width) matrix's wanted rows, with zeros elsewhere."""
    pointers, mask = _cells(matrix, channel, width, row, wanted)
    return tl.load(pointers, mask=mask, other=0.0).to(tl.float32)


@triton.jit
def store_rows(matrix, channel, width, row, wanted, tile):
    pointers, mask = _cells(matrix, channel, width, row, wanted)
    tl.store(pointers, tile.to(matrix.dtype.element_ty), mask=mask)


@triton.jit
def add_rows(matrix, channel, width, row, wanted, tile):
    pointers, mask = _cells(matrix, channel, width, row, wanted)
    tl.atomic_add(pointers, tile, mask=mask, sem="relaxed")


@triton.jit
def add_moments(moments, channel, width, count, total, squares):
    add_channels(moments, channel, width, tl.zeros_like(total) + count)
    add_channels(moments + width, channel, width, total)
    add_channels(moments + 2 * width, channel, width, squares)


@triton.jit
def moment_slopes(d_moments, channel, width):
    """Through the moments, a counted value x gets the gradient ``offset + slope * x``."""
    offset = load_channels(d_moments + width, channel, width)
    slope = 2 * load_channels(d_moments + 2 * width, channel, width)
    return offset[:, None], slope[:, None]
