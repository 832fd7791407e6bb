"""ONNX for the torch operators that the exporter lacks, or cannot give a symbolic size."""

from collections.abc import Callable
from typing import Any

import torch
from onnxscript import opset18 as op

OPSET = op.version


def _sort(values: Any, stable: bool = True, dim: int = -1, descending: bool = False) -> Any:
    """TopK gives ties to the lowest index, so it is stable."""
    dim %= len(values.shape)
    return op.TopK(values, op.Shape(values, start=dim, end=dim + 1), axis=dim, largest=descending)


def _remainder(values: Any, divisor: Any) -> Any:
    divisor = op.Cast(divisor, to=values.dtype)
    if values.dtype.is_integer():
        return op.Mod(values, divisor)
    return op.Sub(values, op.Mul(op.Floor(op.Div(values, divisor)), divisor))


TRANSLATIONS: dict[Any, Callable[..., Any]] = {
    torch.ops.aten.sort.stable: _sort,
    torch.ops.aten.remainder.Scalar: _remainder,
}
