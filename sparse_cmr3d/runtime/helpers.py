"""Processes that work beside a short run, which would otherwise wait for its imports."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from concurrent.futures.process import ProcessPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

R = TypeVar("R")


def start_helpers(count: int) -> Executor:
    """Processes; or one thread if torch is loaded, when a fork is unsafe and would save nothing."""
    if "torch" in sys.modules:
        return ThreadPoolExecutor(1)
    return ProcessPoolExecutor(count, initializer=_follow_parent)


def submit(helpers: Executor | None, function: Callable[..., R], *arguments: Any) -> Future[R]:
    """Have a helper call the function; with none, or if they were killed, call it now."""
    if helpers is not None:
        with suppress(BrokenExecutor):
            return helpers.submit(function, *arguments)
    future: Future[R] = Future()
    try:
        future.set_result(function(*arguments))
    except Exception as error:
        future.set_exception(error)
    return future


def _follow_parent() -> None:
    """Finish the file in hand at Ctrl-C, but do not outlive a parent that was killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    gc.freeze()
