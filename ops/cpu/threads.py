"""Running serial kernels side by side on torch's own threads.

Numba's ``parallel=True`` starts a second pool, which fights torch's spinning one for the cores,
and aborts in a forked child or under concurrent callers. So kernels are serial and ``nogil``, and
borrow the OpenMP team that torch already has.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

R = TypeVar("R")

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def run_parts(work: Callable[[int], R], count: int) -> list[R]:
    """``[work(part) for part in range(count)]``, on torch's threads.

    ``work`` should spend its time in a ``nogil`` kernel, and call no torch operator.
    """
    threads = torch.get_num_threads()
    if min(threads, count) <= 1:
        return [work(part) for part in range(count)]
    if (run_on_team := _openmp()) is None:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, range(count)))

    waiting = iter(range(count))
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def drain(_: int) -> None:
        try:
            for part in waiting:
                results[part] = work(part)
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included.
            errors.append(error)

    # Always the whole team: OpenMP ends the threads that a smaller one leaves out.
    run_on_team(_Callback(drain), None, threads, 0)
    if errors:
        raise errors[0]
    return [results[part] for part in range(count)]


@cache
def _openmp() -> Callable[..., None] | None:
    """The entry point of ``#pragma omp parallel`` in the runtime that torch is linked to."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if entry is not None:
        entry.argtypes = _Callback, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
        entry.restype = None
    return entry
