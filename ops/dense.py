"""A linear layer on many rows."""

from torch import Tensor
from torch.nn import functional

from sparse_cmr3d.ops.dispatch import accelerated


@accelerated
def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """(..., in), (out, in), (out,) -> (..., out)."""
    return functional.linear(x, weight, bias)
