"""Vectors of 16 floats for Numba kernels, which LLVM maps to whatever registers the CPU has.

Inside a kernel, `load` and `splat` make vectors; ``+ - *`` and `maximum` combine them; ``> !=``
and ``|`` make masks for `where`. A uint16 array holds bfloat16, converted on the way in and out.
An array's last axis must be contiguous, and no index is checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

FLOATS = ir.VectorType(ir.FloatType(), LANES)
WORDS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class Emitter:
    """Writes vector instructions for the CPU that Numba is compiling for."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self.context, self.builder = context, builder
        # Numba's cache is keyed by the same string, so code never reaches a CPU that lacks these.
        self.features = context.codegen().magic_tuple()[2].split(",")

    def address(self, kind: types.Array, array: ir.Value, *index: ir.Value) -> ir.Value:
        view = self.context.make_array(kind)(self.context, self.builder, array)
        return cgutils.get_item_pointer(self.context, self.builder, kind, view, index)

    def splat(self, scalar: ir.Value) -> ir.Value:
        blank = ir.VectorType(scalar.type, LANES)(ir.Undefined)
        first = self.builder.insert_element(blank, scalar, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, blank, WORDS(None))

    def load(self, dtype: types.Type, address: ir.Value) -> ir.Value:
        stored = ir.VectorType(self.context.get_data_type(dtype), LANES)
        value = self.builder.load(self.builder.bitcast(address, stored.as_pointer()), align=1)
        return self._low_half(self.builder.zext(value, WORDS)) if stored == _HALVES else value

    def store(self, dtype: types.Type, address: ir.Value, value: ir.Value) -> None:
        value = self._bfloat16(value) if dtype == types.uint16 else value
        self.builder.store(value, self.builder.bitcast(address, value.type.as_pointer()), align=1)

    def add_to(self, dtype: types.Type, address: ir.Value, value: ir.Value) -> None:
        value = self.builder.fpext(value, _DOUBLES) if dtype == types.float64 else value
        self.store(dtype, address, self.builder.fadd(self.load(dtype, address), value))

    def maximum(self, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), a, b)

    def multiply_add(self, a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        """``total + a * b``. Words hold two bfloat16 each, and add both products."""
        if a.type == FLOATS:
            return self.call("llvm.fmuladd.v16f32", FLOATS, a, b, total)
        if "+avx512bf16" in self.features:
            return self.call("llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, a, b)
        for half in (self._high_half, self._low_half):
            total = self.multiply_add(half(a), half(b), total)
        return total

    def _low_half(self, words: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.shl(words, WORDS(16)), FLOATS)

    def _high_half(self, words: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.and_(words, WORDS(0xFFFF0000)), FLOATS)

    def _bfloat16(self, value: ir.Value) -> ir.Value:
        """Round to nearest, ties to even."""
        if "+avx512bf16" in self.features:
            return self.call("llvm.x86.avx512bf16.cvtneps2bf16.512", _HALVES, value)
        builder = self.builder
        bits = builder.bitcast(value, WORDS)
        odd = builder.and_(builder.lshr(bits, WORDS(16)), WORDS(1))
        rounded = builder.lshr(builder.add(builder.add(bits, WORDS(0x7FFF)), odd), WORDS(16))
        is_nan = builder.fcmp_unordered("!=", value, value)
        return builder.trunc(builder.select(is_nan, WORDS(0x7FC0), rounded), _HALVES)

    def call(self, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, args)


class _Lanes(types.Type):
    def __init__(self, element: ir.Type) -> None:
        super().__init__(f"lanes({element})")
        self.element = element


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, LANES))


_VECTOR, _MASK = _Lanes(ir.FloatType()), _Lanes(ir.IntType(1))


def _define(function: Callable[..., Any], operand: _Lanes, result: _Lanes, emit: Any) -> None:
    """Teach Numba a binary operator."""
    type_callable(function)(lambda _: lambda a, b: result if a == b == operand else None)
    lower_builtin(function, operand, operand)(lambda _, builder, __, args: emit(builder, *args))


_define(operator.add, _VECTOR, _VECTOR, ir.IRBuilder.fadd)
_define(operator.iadd, _VECTOR, _VECTOR, ir.IRBuilder.fadd)
_define(operator.sub, _VECTOR, _VECTOR, ir.IRBuilder.fsub)
_define(operator.mul, _VECTOR, _VECTOR, ir.IRBuilder.fmul)
_define(operator.gt, _VECTOR, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.ne, _VECTOR, _MASK, lambda builder, a, b: builder.fcmp_unordered("!=", a, b))
_define(operator.or_, _MASK, _MASK, ir.IRBuilder.or_)


def instruction(define: Callable[..., Any]) -> Any:
    """A function for kernels, from ``define(*types) -> (signature, emit(emitter, *values))``."""

    def typed(_: Any, *kinds: types.Type) -> Any:
        signature, emit = define(*kinds)
        packed = signature.return_type(types.StarArgTuple.from_types(signature.args))

        def generate(context: Any, builder: ir.IRBuilder, _: Any, args: Any) -> ir.Value:
            result = emit(Emitter(context, builder), *cgutils.unpack_tuple(builder, args[0]))
            return context.get_dummy_value() if result is None else result

        return packed, generate

    typed.__name__, typed.__doc__ = define.__name__, define.__doc__
    return intrinsic(typed)


@instruction
def splat(number: Any) -> Any:
    """A number in every lane."""

    def emit(emitter: Emitter, value: ir.Value) -> ir.Value:
        return emitter.splat(emitter.context.cast(emitter.builder, value, number, types.float32))

    return _VECTOR(number), emit


@instruction
def load(array: Any, *index: Any) -> Any:
    """The vector that starts at ``array[index]``."""

    def emit(emitter: Emitter, *place: ir.Value) -> ir.Value:
        return emitter.load(array.dtype, emitter.address(array, *place))

    return _VECTOR(array, *[types.intp] * len(index)), emit


@instruction
def prefetch(array: Any, *index: Any) -> Any:
    """Start bringing ``array[index]`` into the cache, without waiting for it."""

    def emit(emitter: Emitter, *place: ir.Value) -> None:
        address = emitter.builder.bitcast(emitter.address(array, *place), cgutils.voidptr_t)
        to_read, nearest_cache, data = map(ir.IntType(32), (0, 3, 1))
        emitter.call("llvm.prefetch.p0", ir.VoidType(), address, to_read, nearest_cache, data)

    return types.none(array, *[types.intp] * len(index)), emit


def _writer(write: Callable[..., None], array: Any, index: Any) -> Any:
    def emit(emitter: Emitter, value: ir.Value, *place: ir.Value) -> None:
        write(emitter, array.dtype, emitter.address(array, *place), value)

    return types.none(_VECTOR, array, *[types.intp] * len(index)), emit


@instruction
def store(vector: Any, array: Any, *index: Any) -> Any:
    """Write a vector from ``array[index]`` on."""
    return _writer(Emitter.store, array, index)


@instruction
def add_to(vector: Any, array: Any, *index: Any) -> Any:
    """Add a vector from ``array[index]`` on. The array may be float64."""
    return _writer(Emitter.add_to, array, index)


@instruction
def maximum(a: Any, b: Any) -> Any:
    """The larger in each lane; ``b`` where either is NaN."""
    return _VECTOR(_VECTOR, _VECTOR), Emitter.maximum


@instruction
def where(mask: Any, a: Any, b: Any) -> Any:
    """``a`` in the mask's lanes and ``b`` in the others."""
    return _VECTOR(_MASK, _VECTOR, _VECTOR), lambda emitter, *args: emitter.builder.select(*args)


@instruction
def store_pairs(low: Any, high: Any, array: Any, *index: Any) -> Any:
    """Write two vectors of bfloat16 values as the halves of words, from ``array[index]`` on."""

    def emit(emitter: Emitter, first: ir.Value, second: ir.Value, *place: ir.Value) -> None:
        builder = emitter.builder
        lower = builder.lshr(builder.bitcast(first, WORDS), WORDS(16))
        words = builder.or_(lower, builder.bitcast(second, WORDS))
        emitter.store(array.dtype, emitter.address(array, *place), words)

    return types.none(_VECTOR, _VECTOR, array, *[types.intp] * len(index)), emit
