"""How every Numba function of the package is compiled. Importing this does not load torch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from numba import njit
from numba.core import event
from numba.extending import register_jitable

# A division by zero gives inf or NaN: checking for it would keep loops from being vectorised.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """``@kernel`` or ``@kernel(fastmath=True)``: compiled at its first call, and free of the GIL.

    The code is kept on disk for later runs, if there is a folder that can be written. A kernel
    compiles soonest as scalar loops over arrays that its caller allocates.
    """
    if function is None:
        return partial(kernel, **options)
    compiled = njit(nogil=True, **_OPTIONS | options)(function)
    with suppress(RuntimeError):  # Numba found no such folder
        compiled.enable_caching()
    return compiled


def helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """For a function that only kernels call: it compiles sooner, with no entry from Python."""
    if function is None:
        return partial(helper, **options)
    return register_jitable(**_OPTIONS | options)(function)


@contextmanager
def on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call ``notify`` once, when a kernel first has to be compiled, on whichever thread that is."""
    with event.install_listener("numba:compile", _FirstStart(notify)):
        yield


class _FirstStart(event.Listener):
    def __init__(self, notify: Callable[[], object]) -> None:
        self.waiting = [notify]

    def on_start(self, _: event.Event) -> None:
        if self.waiting:
            self.waiting.pop()()

    def on_end(self, _: event.Event) -> None:
        pass
