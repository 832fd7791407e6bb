"""Matrix products for use inside Numba kernels, on operands small enough to stay in cache.

``a`` is (M, K) and ``b`` is ``paired`` of a (K, N) matrix, both float32 or both bfloat16 (uint16).
N is a multiple of `LANES`; in bfloat16, K is even. For ``x.T @ y``, with any number of rows, pass
``paired(x).T`` and ``paired(y)``. Sums are float32 and run in the order of K, so a row's result
does not depend on the rows around it. Nothing is checked.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload

from sparse_cmr3d.ops.cpu.codegen.simd import (
    FLOATS,
    LANES,
    Emitter,
    instruction,
    load,
    splat,
    store,
    store_pairs,
)

# A block of sums, so many rows by so many vectors, stays in registers. AVX-512 has 32 that hold a
# vector each; those of AVX2 and NEON hold eight vectors in all.
_WIDE_BLOCKS, _NARROW_BLOCKS = ((6, 4), (8, 2), (8, 1)), ((6, 1),)

_INDEX = cgutils.intp_t


def paired(matrix: np.ndarray) -> np.ndarray:
    """A (K, N) matrix as a right operand: float32 as it is, bfloat16 with two rows to a word."""
    raise NotImplementedError("only kernels can call this")


@overload(paired)
def _paired(matrix):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
    def interleave(matrix):  # type: ignore[no-untyped-def]
        rows, width = matrix.shape
        words = np.empty(((rows + 1) // 2, width), np.uint32)
        for row in range(0, rows, 2):
            for c in range(0, width, LANES):
                below = load(matrix, row + 1, c) if row + 1 < rows else splat(0)
                store_pairs(load(matrix, row, c), below, words, row // 2, c)
        return words

    return interleave if matrix.dtype == types.uint16 else lambda matrix: matrix


def paired_rows(matrix: np.ndarray, take: np.ndarray, out: np.ndarray) -> np.ndarray:
    """``paired(matrix[take])``, made in the first rows of ``out``."""
    raise NotImplementedError("only kernels can call this")


@overload(paired_rows)
def _paired_rows(matrix, take, out):  # type: ignore[no-untyped-def]
    def interleave(matrix, take, out):  # type: ignore[no-untyped-def]
        rows = (len(take) + 1) // 2
        for row in range(rows):
            even = 2 * row + 1 < len(take)
            upper, lower = take[2 * row], take[2 * row + even]
            for c in range(0, out.shape[1], LANES):
                below = load(matrix, lower, c) if even else splat(0)
                store_pairs(load(matrix, upper, c), below, out, row, c)
        return out[:rows]

    def copy(matrix, take, out):  # type: ignore[no-untyped-def]
        for row in range(len(take)):
            source = take[row]
            for c in range(0, out.shape[1], LANES):
                store(load(matrix, source, c), out, row, c)
        return out[: len(take)]

    return interleave if matrix.dtype == types.uint16 else copy


@instruction
def matmul(a: Any, b: Any, out: Any) -> Any:
    """``out[:M] = a @ b``."""
    return _product(Emitter.store, a=a, b=b, out=out)


@instruction
def matmul_add(a: Any, b: Any, out: Any) -> Any:
    """``out[:M] += a @ b``; ``out`` may be float64."""
    return _product(Emitter.add_to, a=a, b=b, out=out)


@instruction
def matmul_add_at(a: Any, take: Any, b: Any, out: Any, put: Any) -> Any:
    """``out[put[i]] += a[take[i]] @ b`` for each ``i`` in turn."""
    return _product(Emitter.add_to, a=a, take=take, b=b, out=out, put=put)


@instruction
def matmul_bias(a: Any, b: Any, bias: Any, out: Any) -> Any:
    """``out[:M] = a @ b + bias``."""
    return _product(Emitter.store, a=a, b=b, bias=bias, out=out)


@instruction
def matmul_relu(a: Any, b: Any, bias: Any, out: Any) -> Any:
    """``out[:M] = relu(a @ b + bias)``."""

    def write(emitter: Emitter, dtype: types.Type, address: ir.Value, value: ir.Value) -> None:
        emitter.store(dtype, address, emitter.maximum(FLOATS(None), value))

    return _product(write, a=a, b=b, bias=bias, out=out)


@instruction
def matmul_max_at(a: Any, b: Any, bias: Any, out: Any, put: Any) -> Any:
    """``out[put[i]] = maximum(out[put[i]], a[i] @ b + bias)`` for each ``i`` in turn."""

    def write(emitter: Emitter, dtype: types.Type, address: ir.Value, value: ir.Value) -> None:
        emitter.store(dtype, address, emitter.maximum(emitter.load(dtype, address), value))

    return _product(write, pooling=True, a=a, b=b, bias=bias, out=out, put=put)


def _product(write: Callable[..., None], pooling: bool = False, **kinds: types.Array) -> Any:
    def emit(emitter: Emitter, *values: ir.Value) -> None:
        arrays = {
            name: _Array(emitter, kind, value)
            for (name, kind), value in zip(kinds.items(), values, strict=True)
        }
        _Product(emitter, write, pooling, **arrays).emit()

    return types.none(*kinds.values()), emit


class _Array(NamedTuple):
    """An operand, while code is being written."""

    emitter: Emitter
    kind: types.Array
    value: ir.Value

    def size(self, axis: int) -> ir.Value:
        context, builder = self.emitter.context, self.emitter.builder
        view = context.make_array(self.kind)(context, builder, self.value)
        return builder.extract_value(view.shape, axis)

    def address(self, *index: ir.Value) -> ir.Value:
        return self.emitter.address(self.kind, self.value, *index)

    def vector(self, *index: ir.Value) -> ir.Value:
        return self.emitter.load(self.kind.dtype, self.address(*index))

    def integer(self, position: ir.Value) -> ir.Value:
        context, builder = self.emitter.context, self.emitter.builder
        value = builder.load(self.address(position))
        return context.cast(builder, value, self.kind.dtype, types.intp)


class _Product(NamedTuple):
    """Writes the loops of one product; ``write`` puts a vector of finished sums into ``out``."""

    emitter: Emitter
    write: Callable[..., None]
    pooling: bool  # ``write`` keeps a maximum, so rows with one target can meet in registers
    a: _Array
    b: _Array
    out: _Array
    bias: _Array | None = None
    take: _Array | None = None
    put: _Array | None = None

    def emit(self) -> None:
        """Cover the columns with the widest blocks that fit, then with narrower ones."""
        builder = self.emitter.builder
        rows, columns = (self.take or self.a).size(0), self.b.size(1)
        start = _INDEX(0)
        blocks = _WIDE_BLOCKS if "+avx512f" in self.emitter.features else _NARROW_BLOCKS
        for height, vectors in blocks:
            step = _INDEX(vectors * LANES)
            stop = builder.sub(columns, builder.urem(columns, step))
            with (
                cgutils.for_range_slice(builder, start, stop, step) as (column, _),
                cgutils.for_range_slice(builder, _INDEX(0), rows, _INDEX(height)) as (row, _),
            ):
                self._block(
                    [builder.add(row, _INDEX(i)) for i in range(height)],
                    [builder.add(column, _INDEX(j * LANES)) for j in range(vectors)],
                    rows,
                )
            start = stop

    def _block(self, rows: list[ir.Value], columns: list[ir.Value], end: ir.Value) -> None:
        builder = self.emitter.builder
        # A row past the end repeats the block's first, and is not written.
        exists = [builder.icmp_signed("<", row, end) for row in rows]
        rows = [builder.select(real, row, rows[0]) for real, row in zip(exists, rows, strict=True)]
        sums = self._sums([self.take.integer(row) if self.take else row for row in rows], columns)
        targets = [self.put.integer(row) if self.put else row for row in rows]

        def write(target: ir.Value, vectors: Iterable[ir.Value]) -> None:
            for column, vector in zip(columns, vectors, strict=True):
                address = self.out.address(target, column)
                self.write(self.emitter, self.out.kind.dtype, address, vector)

        def write_rows() -> None:
            for real, target, vectors in zip(exists, targets, sums, strict=True):
                with builder.if_then(real, likely=True):
                    write(target, vectors)

        if not self.pooling:
            return write_rows()
        same = [builder.icmp_signed("==", targets[0], target) for target in targets[1:]]
        with builder.if_else(reduce(builder.and_, same)) as (one_target, several):
            with one_target:
                write(
                    targets[0], [reduce(self.emitter.maximum, x) for x in zip(*sums, strict=True)]
                )
            with several:
                write_rows()

    def _sums(self, rows: list[ir.Value], columns: list[ir.Value]) -> list[list[ir.Value]]:
        """The innermost loop: a vector of the result for each of these rows and columns."""
        emitter, builder = self.emitter, self.emitter.builder
        initial = [self.bias.vector(column) if self.bias else FLOATS(None) for column in columns]
        sums = [[cgutils.alloca_once_value(builder, value) for value in initial] for _ in rows]
        with cgutils.for_range(builder, self.b.size(0)) as loop:
            right = [self.b.vector(loop.index, column) for column in columns]
            for row, totals in zip(rows, sums, strict=True):
                left = emitter.splat(self._left(row, loop.index))
                for vector, total in zip(right, totals, strict=True):
                    builder.store(emitter.multiply_add(left, vector, builder.load(total)), total)
        return [[builder.load(total) for total in totals] for totals in sums]

    def _left(self, row: ir.Value, step: ir.Value) -> ir.Value:
        """What multiplies row ``step`` of ``b``: a float32, or a word of two bfloat16."""
        builder = self.emitter.builder
        if self.a.kind.dtype != types.uint16:
            return builder.load(self.a.address(row, step))
        address = self.a.address(row, builder.add(step, step))
        return builder.load(builder.bitcast(address, ir.IntType(32).as_pointer()), align=2)
