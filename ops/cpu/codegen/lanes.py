"""Tests on 16 values at once that give a bit each, for searches in Numba kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import true_bit

from sparse_cmr3d.ops.cpu.codegen.simd import LANES, Emitter, instruction


@instruction
def float_bits(number: Any) -> Any:
    """A float's bits. They order distances as the floats do, and integer maxima vectorise."""

    def emit(emitter: Emitter, value: ir.Value) -> ir.Value:
        return emitter.builder.bitcast(value, ir.IntType(number.bitwidth))

    return types.Integer.from_bitwidth(number.bitwidth)(number), emit


@instruction
def lanes_within(columns: Any, start: Any, x: Any, y: Any, z: Any, squared: Any) -> Any:
    """A bit for each of 16 points of (3, n) columns: whether it is nearer to x, y, z than that."""

    def emit(emitter: Emitter, array: ir.Value, first: ir.Value, *numbers: ir.Value) -> ir.Value:
        builder = emitter.builder
        *point, limit = map(emitter.splat, numbers)
        total = None
        for axis, coordinate in enumerate(point):
            address = emitter.address(columns, array, first.type(axis), first)
            offset = builder.fsub(emitter.load(columns.dtype, address), coordinate)
            square = builder.fmul(offset, offset)
            total = square if total is None else builder.fadd(total, square)
        return _pack(emitter, builder.fcmp_ordered("<", total, limit))

    return types.int64(columns, types.intp, *[columns.dtype] * 4), emit


@instruction
def lanes_equal(array: Any, start: Any, value: Any) -> Any:
    """A bit for each of 16 integers from ``array[start]`` on: whether it is that value."""

    def emit(emitter: Emitter, numbers: ir.Value, first: ir.Value, wanted: ir.Value) -> ir.Value:
        lanes = emitter.load(array.dtype, emitter.address(array, numbers, first))
        return _pack(emitter, emitter.builder.icmp_signed("==", lanes, emitter.splat(wanted)))

    return types.int64(array, types.intp, array.dtype), emit


@instruction
def lowest_bit(mask: Any) -> Any:
    """The place of the lowest bit that is set. There must be one."""
    return types.int64(types.int64), lambda emitter, bits: emitter.builder.cttz(bits, true_bit)


@instruction
def highest_bit(mask: Any) -> Any:
    """The place of the highest bit that is set. There must be one."""

    def emit(emitter: Emitter, bits: ir.Value) -> ir.Value:
        return emitter.builder.sub(bits.type(63), emitter.builder.ctlz(bits, true_bit))

    return types.int64(types.int64), emit


def _pack(emitter: Emitter, mask: ir.Value) -> ir.Value:
    return emitter.builder.zext(emitter.builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))
