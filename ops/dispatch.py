"""Choosing between an operator's plain torch version and its tuned ones.

Eager calls go straight to the kernel. Only `torch.compile` and `torch.export` see the operators
that are registered here, so a scan never pays for torch's dispatcher.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from shutil import which
from typing import Any, Literal, ParamSpec, TypeVar, cast

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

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
    """Route calls by the device of the first tensor argument. A trace gets the plain version.

    The tuned versions of ``ops/x.py`` have the same names in ``ops/cpu/x.py`` and
    ``ops/cuda/x.py``. The plain one serves where there is none, or it returns ``NotImplemented``.
    """

    @wraps(plain)
    def routed(*args: P.args, **kwargs: P.kwargs) -> R:
        if torch.compiler.is_compiling():
            return plain(*args, **kwargs)
        return _run(plain, *args, **kwargs)

    return routed


def registered(fake: Callable[..., Any]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`accelerated`, and in a trace one call of ``torch.ops.sparse_cmr3d.NAME``.

    ``fake`` makes empty results from the arguments. A trace that needs the gradient, or an export
    under ``backend("plain")``, gets the plain version.
    """

    def register(plain: Callable[P, R]) -> Callable[P, R]:
        @wraps(plain)
        def kernel(*args: P.args, **kwargs: P.kwargs) -> R:
            return tree_map_only(Tensor, Tensor.contiguous, _run(plain, *args, **kwargs))

        operator = torch.library.custom_op(f"sparse_cmr3d::{plain.__name__}", mutates_args=())(
            kernel
        )
        operator.register_fake(fake)

        @wraps(plain)
        def routed(*args: P.args, **kwargs: P.kwargs) -> R:
            if not torch.compiler.is_compiling():
                return _run(plain, *args, **kwargs)
            learns = torch.is_grad_enabled() and any(
                x.requires_grad for x in _tensors(args, kwargs)
            )
            # Dynamo cannot read a context variable.
            if learns or (not torch.compiler.is_dynamo_compiling() and _forced.get() == "plain"):
                return plain(*args, **kwargs)
            return operator(*args, **kwargs)

        return routed

    return register


def _run(plain: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    device = next(_tensors(args, kwargs)).device
    tuned = _tuned(plain, _forced.get() or device.type)
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        result = tuned(*args, **kwargs) if tuned else NotImplemented
        return plain(*args, **kwargs) if result is NotImplemented else cast(R, result)


def _tensors(args: tuple[object, ...], kwargs: dict[str, object]) -> Iterator[Tensor]:
    return (value for value in (*args, *kwargs.values()) if isinstance(value, Tensor))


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
