"""Choosing between an operator's plain torch version and its tuned ones."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from shutil import which
from typing import Literal, ParamSpec, TypeVar, cast

import torch
from torch import Tensor

Backend = Literal["plain", "cpu", "cuda"]
P = ParamSpec("P")
R = TypeVar("R")

_forced: ContextVar[Backend | None] = ContextVar("backend", default=None)


@contextmanager
def backend(name: Backend) -> Iterator[None]:
    """Run operators on one backend, whatever their tensors' device.

    ``"plain"`` is the reference. ``"cuda"`` takes CPU tensors under ``TRITON_INTERPRET=1``.
    """
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def accelerated(plain: Callable[P, R]) -> Callable[P, R]:
    """Route calls by the device of the first tensor argument.

    The tuned versions of ``ops/x.py`` have the same names in ``ops/cpu/x.py`` and
    ``ops/cuda/x.py``. The plain one serves where there is none, or it returns ``NotImplemented``.
    """

    @wraps(plain)
    def routed(*args: P.args, **kwargs: P.kwargs) -> R:
        device = next(a for a in (*args, *kwargs.values()) if isinstance(a, Tensor)).device
        tuned = _tuned(plain, _forced.get() or device.type)
        with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
            result = tuned(*args, **kwargs) if tuned else NotImplemented
            return plain(*args, **kwargs) if result is NotImplemented else cast(R, result)

    return routed


@cache
def _tuned(plain: Callable[..., object], name: str) -> Callable[..., object] | None:
    if name != "cpu" and not (name == "cuda" and _triton_works()):
        return None
    package, _, family = plain.__module__.rpartition(".")
    module = f"{package}.{name}.{family}"
    return getattr(import_module(module), plain.__name__, None) if find_spec(module) else None


@cache
def _triton_works() -> bool:
    """Triton builds a small launcher with the system's C compiler the first time it runs."""
    if not find_spec("triton"):
        return False
    if not (os.environ.get("CC") or which("gcc") or which("clang")):
        warnings.warn("Triton needs gcc or clang: using slower plain torch instead", stacklevel=1)
        return False
    return True
