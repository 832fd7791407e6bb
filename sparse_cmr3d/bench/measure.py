"""Clocks, memory gauges, and the record of the machine."""

import gc
import os
import platform
import re
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from sparse_cmr3d.runtime.devices import synchronize
from sparse_cmr3d.runtime.memory import release_freed_memory

K = TypeVar("K", bound=Hashable)
Job = Callable[[], list[float]]  # takes a turn, and returns the seconds of each thing that it did
MEGABYTE = 2**20


def seconds_of(call: Callable[[], object], device: torch.device) -> float:
    synchronize(device)
    start = time.perf_counter()
    call()
    synchronize(device)
    return time.perf_counter() - start


def each_of(calls: Sequence[Callable[[], object]], device: torch.device) -> Job:
    return lambda: [seconds_of(call, device) for call in calls]


def interleave(jobs: Mapping[K, Job], rounds: int, seconds: float = 0) -> dict[K, np.ndarray]:
    """Each job's times, after a turn to warm up. Taking turns spreads drift over all of them.

    They get ``rounds`` turns, and more until the mean job has been timed for ``seconds``.
    """
    for job in jobs.values():
        job()
    times: dict[K, list[float]] = {key: [] for key in jobs}
    order, done = list(jobs), 0
    while done < rounds or sum(map(sum, times.values())) < seconds * len(jobs):
        for key in order:
            times[key] += jobs[key]()
        order, done = order[::-1], done + 1
    return {key: np.array(values) for key, values in times.items()}


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float | None:
    """The most memory that ``work`` adds to what is in use, or None where that cannot be read.

    On CUDA that is torch's allocations. On a CPU it is resident memory, whoever allocates it.
    """
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - before) / MEGABYTE
    reset = Path("/proc/self/clear_refs")
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc" or not os.access(reset, os.W_OK):
        return None
    release_freed_memory()  # or the pages that earlier work freed would come for nothing
    reset.write_text("5")  # the peak starts again from the present size
    before = _peak_resident()
    work()
    return (_peak_resident() - before) / MEGABYTE


def hardware(device: torch.device) -> dict[str, Any]:
    return {
        "device": str(device),
        "gpu": torch.cuda.get_device_name(device) if device.type == "cuda" else None,
        "cpu": _field("/proc/cpuinfo", "model name") or platform.processor() or platform.machine(),
        "cores": os.cpu_count(),
        "threads": torch.get_num_threads(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
        "cuda": torch.version.cuda,
        "numba": version("numba"),
    }


def _peak_resident() -> int:
    return int(_field("/proc/self/status", "VmHWM").split()[0]) * 1024


def _field(file: str, name: str) -> str:
    text = Path(file).read_text() if Path(file).exists() else ""
    return next(iter(re.findall(rf"^{name}\s*:\s*(.*)", text, re.MULTILINE)), "")
