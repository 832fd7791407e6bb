"""Checking and preparing the arguments of the public operators."""

from collections.abc import Callable
from functools import reduce, wraps
from typing import Any, ParamSpec, Protocol, TypeVar, cast, overload

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Operator(Protocol[P, R]):
    """A function of tensors, any of which may be a NumPy array."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


def takes_arrays(operator: Callable[P, R]) -> Operator[P, R]:
    """Arrays join the device of the tensors among the arguments. With none, arrays come back."""

    @wraps(operator)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = *args, *kwargs.values()
        if not any(isinstance(value, np.ndarray) for value in given):
            return operator(*args, **kwargs)
        device = next((value.device for value in given if isinstance(value, Tensor)), None)

        def convert(array: np.ndarray) -> Tensor:
            # A copy, since torch cannot share one that is read-only, reversed or big-endian.
            return torch.as_tensor(array.astype(array.dtype.newbyteorder("="), "C"), device=device)

        args, kwargs = tree_map_only(np.ndarray, convert, (args, kwargs))
        result = operator(*args, **kwargs)
        return result if device else tree_map_only(Tensor, Tensor.numpy, result)

    return cast(Operator[P, R], call)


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
            raise ValueError(
                f"{name} must be a torch tensor or a NumPy array, not {type(tensor).__name__}"
            )
        axes = pattern.removeprefix("..., ").split(", ")
        shape = tensor.shape[-len(axes) :] if pattern.startswith("...") else tensor.shape
        if len(shape) != len(axes) or any(
            size != (int(axis) if axis.isdigit() else sizes.get(axis, size))
            for axis, size in zip(axes, shape, strict=True)
        ):
            known = "".join(f", {axis} = {sizes[axis]}" for axis in axes if axis in sizes)
            raise ValueError(f"{name} must be ({pattern}){known}, not {tuple(tensor.shape)}")
        sizes.update(zip(axes, shape, strict=True))
        device = tensor.device if device is None else device
        if tensor.device != device:
            raise ValueError(f"{name} is on {tensor.device}, the other arguments on {device}")


def coordinates(*tensors: Tensor) -> list[Tensor]:
    """The tensors in one dtype: float64 if any has it, else float32."""
    dtype = reduce(torch.promote_types, (tensor.dtype for tensor in tensors), torch.float32)
    return [tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in tensors]
