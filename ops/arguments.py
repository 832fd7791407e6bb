"""Checking and preparing the arguments of the public operators."""

from functools import reduce

import torch
from torch import Tensor


def check_shapes(**arguments: tuple[Tensor | None, str]) -> None:
    """Check each ``name=(tensor, "B, N, 3")``, and that all are on one device.

    A letter is the same size wherever it appears, and a leading ``...`` is any dimensions.
    """
    sizes: dict[str, int] = {}
    device = None
    for name, (tensor, pattern) in arguments.items():
        if tensor is None:
            continue
        if not isinstance(tensor, Tensor):
            raise ValueError(f"{name} must be a torch tensor, not {type(tensor).__name__}")
        axes = pattern.removeprefix("..., ").split(", ")
        shape = tensor.shape[-len(axes) :] if pattern.startswith("...") else tensor.shape
        if len(shape) != len(axes) or any(
            size != (int(axis) if axis.isdigit() else sizes.get(axis, size))
            for axis, size in zip(axes, shape, strict=True)
        ):
            known = "".join(f", {axis} = {sizes[axis]}" for axis in axes if axis in sizes)
            raise ValueError(f"{name} must be ({pattern}){known}, not {tuple(tensor.shape)}")
        sizes.update(zip(axes, shape, strict=True))
        device = device or tensor.device
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, the other arguments on {device}")


def coordinates(*tensors: Tensor) -> list[Tensor]:
    """The tensors in one dtype: float64 if any has it, else float32."""
    dtype = reduce(torch.promote_types, (tensor.dtype for tensor in tensors), torch.float32)
    return [tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in tensors]


def block_length(pairs_per_row: int) -> int:
    """How many rows a plain all-pairs operator takes at once, so that its memory is bounded."""
    return max(1, 2**22 // max(1, pairs_per_row))
