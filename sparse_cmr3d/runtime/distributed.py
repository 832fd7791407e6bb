"""What the processes of a `torchrun` job share. In a single process, each call is a no-op."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the job's other processes, if `torchrun` started this one."""
    if "RANK" not in os.environ or in_job():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    yield
    dist.destroy_process_group()


def in_job() -> bool:
    return dist.is_available() and dist.is_initialized()


def world_size() -> int:
    return dist.get_world_size() if in_job() else 1


def rank() -> int:
    return dist.get_rank() if in_job() else 0


def global_sum(values: Tensor) -> Tensor:
    """The sum over all processes. Differentiable."""
    return _GlobalSum.apply(values) if in_job() else values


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
