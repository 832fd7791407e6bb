"""Running serial kernels side by side: on torch's threads, or on threads that sleep when idle.

Numba's ``parallel=True`` starts a second pool, which fights torch's spinning one for the cores,
and aborts in a forked child or under concurrent callers. So kernels are serial and ``nogil``, and
borrow the OpenMP team that torch already has, unless `blocking_threads` has set that team aside.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

import torch

R = TypeVar("R")

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_SMALLEST_PART = 2**22  # multiplications: fewer are done before another thread has woken


class _Caller(threading.local):
    threads = 0  # inside `blocking_threads`, how many torch would have used


_caller = _Caller()


@contextmanager
def blocking_threads() -> Iterator[None]:
    """Keep this thread's work off OpenMP's team; also a decorator. Other threads are unaffected.

    The team spins while it waits, so two processes on the same cores slow each other many times
    over, and a forked child that inherits it hangs. In here torch's operators run on the calling
    thread alone, and our kernels on as many threads as torch had, which sleep while they wait.
    """
    if _caller.threads:
        yield
        return
    threads = _caller.threads = torch.get_num_threads()
    # Unlike torch.set_num_threads, these two hold for the calling thread only.
    set_openmp, set_mkl = map(_in_torch, ("omp_set_num_threads", "MKL_Set_Num_Threads_Local"))
    if set_openmp:
        set_openmp(1)
    mkl_threads = set_mkl and set_mkl(1)
    try:
        yield
    finally:
        _caller.threads = 0
        if set_openmp:
            set_openmp(threads)
        if set_mkl:
            set_mkl(mkl_threads)


def thread_count() -> int:
    """How many threads `run_parts` has."""
    return _caller.threads or torch.get_num_threads()


def part_count(rows: int, multiplications: int) -> int:
    """Into how many parts to cut a product's rows: two a thread, so that a late one takes less."""
    threads = thread_count()
    return min(rows, 2 * threads if threads > 1 else 1, 1 + multiplications // _SMALLEST_PART)


def run_parts(work: Callable[[int], R], count: int) -> list[R]:
    """``[work(part) for part in range(count)]``, side by side.

    ``work`` should spend its time in a ``nogil`` kernel, and call no torch operator.
    """
    threads = thread_count()
    if min(threads, count) <= 1:
        return [work(part) for part in range(count)]

    waiting = iter(range(count))
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    def drain(_: object = None) -> None:
        try:
            for part in waiting:
                results[part] = work(part)
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included.
            errors.append(error)

    if not _caller.threads and (run_on_team := _in_torch("GOMP_parallel")):
        # Always the whole team: OpenMP ends the threads that a smaller one leaves out.
        run_on_team(_Callback(drain), None, threads, 0)
    else:
        _run_with_helpers(drain, min(threads, count) - 1)
    if errors:
        raise errors[0]
    return [results[part] for part in range(count)]


def run_tasks(work: Callable[[int], R], count: int) -> list[R]:
    """`run_parts` for work that calls torch. Each task has its share of the threads for kernels.

    Of torch's settings, a task has the caller's gradient mode alone.
    """
    share, gradients = max(thread_count() // count, 1), torch.is_grad_enabled()
    contexts = [copy_context() for _ in range(count)]

    @blocking_threads()
    def task(number: int) -> R:
        threads, _caller.threads = _caller.threads, share
        try:
            with torch.set_grad_enabled(gradients):
                return contexts[number].run(work, number)
        finally:
            _caller.threads = threads

    with blocking_threads():
        return run_parts(task, count)


def _run_with_helpers(drain: Callable[[], None], helpers: int) -> None:
    """The caller works too, and never waits for a helper that has not started."""
    offers = []
    with suppress(RuntimeError):  # no thread can be started, as when Python is exiting
        for _ in range(helpers):
            offers.append(_pool(os.getpid()).submit(drain))
    drain()
    for offer in offers:
        if not offer.cancel():
            offer.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), "sparse_cmr3d")


@cache
def _in_torch(name: str) -> Any:
    """A C function of the libraries that torch is linked to, or None."""
    return getattr(ctypes.CDLL(torch._C.__file__), name, None)
