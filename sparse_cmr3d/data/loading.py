"""Preparing items ahead of their use, in worker processes."""

import gc
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from sparse_cmr3d.errors import InputError

T = TypeVar("T")


def prefetch(
    make: Callable[[int], T], indices: range, workers: int, pin: bool = False
) -> Iterator[T]:
    """``map(make, indices)``, in order. ``pin`` puts tensors where a GPU can fetch them."""
    if workers and indices:
        # Made here, the first item loads its kernels once, and the workers inherit them.
        yield make(indices[0])
        indices = indices[1:]
        gc.collect()  # or a worker might, and CUDA objects cannot be destroyed in a forked child
    loader = DataLoader(
        _Items(make),
        batch_size=None,
        sampler=indices,
        num_workers=min(workers, len(indices)),
        collate_fn=_unchanged,
        pin_memory=pin,
        worker_init_fn=_leave_process_group,
        generator=torch.Generator(),  # or the loader would draw from the caller's
    )
    for item in loader:
        if isinstance(item, InputError):
            raise item
        yield item


def default_workers(device: torch.device) -> int:
    """None on a CPU, whose cores the network needs. Otherwise this process's share of the cores."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min((cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 2, 16))


@dataclass
class _Items(Dataset[T | InputError], Generic[T]):
    make: Callable[[int], T]

    def __getitem__(self, index: int) -> T | InputError:
        try:
            return self.make(index)
        except InputError as error:
            return error  # raised in a worker, it would gain a traceback in its message


def _unchanged(item: T) -> T:
    return item


def _leave_process_group(_: int) -> None:
    """Ctrl-C and `timeout` signal a whole group; workers must last until the run has saved."""
    if hasattr(os, "setpgrp"):
        os.setpgrp()
