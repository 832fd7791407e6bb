"""What the processes of a `torchrun` job share. In a single process, each call is a no-op."""

from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


def world_size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def global_sum(values: Tensor) -> Tensor:
    """The sum over all processes. Differentiable."""
    return _GlobalSum.apply(values) if world_size() > 1 else values


def gather(item: T) -> list[T]:
    """Every process's item, in rank order."""
    items = [item] * world_size()
    if len(items) > 1:
        dist.all_gather_object(items, item)
    return items


class _GlobalSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return global_sum(grad)
