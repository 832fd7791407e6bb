"""Tensors as kernels see them: contiguous NumPy arrays, with bfloat16 as its uint16 bits."""

from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

_CACHE_LINE = 64


def as_array(tensor: Tensor) -> np.ndarray:
    """Shares the tensor's memory if that is contiguous."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def as_tensor(array: np.ndarray) -> Tensor:
    """The inverse of `as_array`."""
    tensor = torch.from_numpy(array)
    return tensor.view(torch.bfloat16) if array.dtype == np.uint16 else tensor


def widened(tensor: Tensor, multiple: int, rows: int = 0) -> np.ndarray:
    """`as_array`, with zero columns up to a multiple, and so many zero rows."""
    columns = -tensor.shape[-1] % multiple
    if rows or columns:
        tensor = pad(tensor, (0, columns, 0, rows) if rows else (0, columns))
    return as_array(tensor)


def empty(*shape: int, dtype: np.typing.DTypeLike = np.float32) -> np.ndarray:
    """An array that starts on a cache line.

    NumPy, unlike torch, asks Linux for huge pages, which spares a large array most page faults.
    """
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def zeros(*shape: int, dtype: np.typing.DTypeLike = np.float32) -> np.ndarray:
    """`empty`, filled with zeros."""
    array = empty(*shape, dtype=dtype)
    array.fill(0)
    return array
