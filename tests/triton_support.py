"""Running Triton kernels on a GPU where there is one, and in Triton's interpreter elsewhere.

    from triton_support import DEVICE, compile_kernels, on_triton, requires_triton

    with on_triton():
        result = operator(tensor.to(DEVICE))
    kernels = compile_kernels(lambda: operator(tensor.to(DEVICE)))

``TRITON_INTERPRET=1`` would decide for the whole process when the kernels are defined. Here they
stay compilable, and only the launches inside `on_triton` go to the interpreter.
"""

from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.util import find_spec
from unittest.mock import patch

import numpy as np
import pytest
import torch

from sparse_cmr3d.ops.dispatch import backend

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SHARED_BYTES = {80: 163 * 1024, 90: 227 * 1024}  # the most that one program may use

requires_triton = pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")


@contextmanager
def on_triton():
    """Send operators on `DEVICE` tensors to their Triton versions, forward and backward."""
    triton = pytest.importorskip("triton")
    with ExitStack() as stack:
        stack.enter_context(backend("cuda"))
        if DEVICE.type == "cpu":
            stack.enter_context(patch.object(triton.JITFunction, "run", _interpret))
        yield


def compile_kernels(call, architectures=(80, 90)):
    """Compile each kernel that ``call()`` launches, specialised as on a GPU, without running it.

    Returns the compiled kernels, each with ``name``, ``asm["ptx"]`` and ``metadata.shared``.
    """
    triton = pytest.importorskip("triton")
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend
    from triton.runtime.jit import create_function_from_signature

    compiled = {}

    def build(kernel, *args, grid, warmup, **kwargs):
        for architecture in architectures:
            target = GPUTarget("cuda", architecture, 32)
            compiler = make_backend(target)
            bind = create_function_from_signature(kernel.signature, kernel.params, compiler)
            bound, specialisation, options = bind(*args, **kwargs)
            key = (kernel, architecture, str(specialisation), str(options))
            if key not in compiled:
                options, *source = kernel._pack_args(compiler, kwargs, bound, specialisation, None)
                compiled[key] = triton.compile(ASTSource(kernel, *source), target, vars(options))
                assert compiled[key].metadata.shared <= SHARED_BYTES[architecture], kernel

    with backend("cuda"), patch.object(triton.JITFunction, "run", build):
        call()
    assert compiled, "no Triton kernel was launched"
    return list(compiled.values())


def _interpret(kernel, *args, grid, warmup, **kwargs):
    import triton.language as tl
    from triton.runtime import interpreter

    def call(function, *args, **kwargs):
        return _interpreted(function.fn).rewrite()(*args, **kwargs)

    def patch_language(_):
        # The interpreter would patch the language anew at each nested call, and not undo it.
        scope = patch_once(_both_languages())
        scope.set_attr(type(kernel), "__call__", call)
        scope.set_attr(type(kernel), "__get__", lambda f, x, _: f if x is None else partial(f, x))
        # In Triton 3.6 a loop's bound trips NumPy 2.4, casts to bfloat16 truncate where a GPU
        # rounds, and dot takes the bits of a bfloat16 for an integer.
        scope.set_attr(tl.tensor, "__index__", lambda scalar: int(scalar.handle.data.item()))
        scope.set_attr(builder, "cast_impl", cast)
        scope.set_attr(builder, "create_dot", dot)
        return scope

    def cast(self, source, to):
        if source.dtype.scalar == tl.bfloat16:
            wide = (source.data.astype(np.uint32) << 16).view(np.float32)
            source = interpreter.TensorHandle(wide, tl.float32)
        if to.scalar != tl.bfloat16:
            return plain_cast(self, source, to)
        rounded = torch.from_numpy(source.data.astype(np.float32)).bfloat16()
        return interpreter.TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)

    def dot(self, a, b, *rest):
        if a.dtype.scalar == tl.bfloat16:
            a, b = cast(self, a, tl.float32), cast(self, b, tl.float32)
        return plain_dot(self, a, b, *rest)

    builder, patch_once = interpreter.InterpreterBuilder, interpreter._patch_lang
    plain_cast, plain_dot = builder.cast_impl, builder.create_dot
    with patch.object(interpreter, "_patch_lang", patch_language), np.errstate(all="ignore"):
        _interpreted(kernel.fn).run(*args, grid=grid, warmup=warmup, **kwargs)


@cache
def _interpreted(function):
    from triton.runtime.interpreter import InterpretedFunction

    return InterpretedFunction(function)


@cache
def _both_languages():
    """A function that sees both modules: the interpreter patches those among its globals."""
    import triton.language as tl

    return type(_interpret)(_interpret.__code__, {"tl": tl, "core": tl.core})
