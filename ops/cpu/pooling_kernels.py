"""The kernels behind `ops.cpu.pooling`. Each takes one thread's share of the pairs, tile by tile.

Every width is a multiple of `LANES`. ``affine`` is (2, C): a scale and a shift. A weight is
(out, in) unless its name ends in ``_t``. ``active`` and the like are scratch rows for one tile, in
the precision of the products. Sums over pairs are float32 in a tile and float64 across tiles.
"""

import numpy as np

from sparse_cmr3d.ops.cpu.codegen.matmul import (
    matmul,
    matmul_add,
    matmul_max_at,
    matmul_relu,
    paired,
)
from sparse_cmr3d.ops.cpu.codegen.simd import (
    LANES,
    add_to,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where,
)
from sparse_cmr3d.ops.cpu.jit import helper, kernel
from sparse_cmr3d.ops.cpu.pairs import Gradients, Pairs

Array = np.ndarray
# Source rows lie scattered through memory, so they are asked for this many pairs early.
_AHEAD = 12


@kernel
def infer(
    pairs: Pairs,
    source: Array,
    center: Array,
    layer1: tuple[Array, Array] | None,
    layer2: tuple[Array, Array],
    layer3: tuple[Array, Array],
    maxima: Array,
    inputs: Array,
    first: Array,
    second: Array,
) -> None:
    """A layer is an (in, out) weight and a bias. ``maxima`` starts at zero: the last ReLU.

    Without ``layer1`` the ends have been through it. With it, they may have any width.
    """
    right2, right3 = paired(layer2[0]), paired(layer3[0])
    end = pairs.starts[pairs.tiles[-1]]
    # Nothing here needs whole centres, so every tile is full.
    for start in range(pairs.starts[pairs.tiles[0]], end, len(first)):
        count = min(len(first), end - start)
        for row in range(count):
            j, m = pairs.sources[start + row], pairs.centers[start + row]
            upcoming = pairs.sources[min(start + row + _AHEAD, end - 1)]
            if layer1 is None:
                for c in range(0, source.shape[1], LANES):
                    prefetch(source, upcoming, c)
                    store(maximum(splat(0), load(source, j, c) - load(center, m, c)), first, row, c)
            else:
                for c in range(source.shape[1]):
                    inputs[row, c] = source[j, c] - center[m, c]
        if layer1 is not None:
            matmul_relu(inputs[:count], layer1[0], layer1[1], first)
        matmul_relu(first[:count], right2, layer2[1], second)
        matmul_max_at(second[:count], right3, layer3[1], maxima, pairs.centers[start:])


@kernel
def moments_forward(
    pairs: Pairs, source: Array, center: Array, moments: Array, rows: Array
) -> None:
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        _gather(pairs, start, source, center, rows[:count])
        _add_moments(rows[:count], moments)


@kernel
def moments_backward(
    pairs: Pairs, source: Array, center: Array, grad_moments: Array, grads: Gradients, rows: Array
) -> None:
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        _gather(pairs, start, source, center, rows[:count])
        for c in range(0, rows.shape[1], LANES):
            offset, slope = load(grad_moments, 1, c), splat(2) * load(grad_moments, 2, c)
            for row in range(count):
                store(offset + slope * load(rows, row, c), rows, row, c)
        _scatter(pairs, start, rows[:count], grads)


@kernel
def linear_forward(
    pairs: Pairs,
    source: Array,
    center: Array,
    affine: Array,
    weight_t: Array,
    hidden: Array,
    moments: Array,
    rows: Array,
    active: Array,
) -> None:
    right = paired(weight_t)
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        _gather(pairs, start, source, center, rows[:count])
        _activate(rows[:count], affine, active)
        matmul(active[:count], right, hidden[start:])
        _add_moments(hidden[start : start + count], moments)


@kernel
def linear_backward(
    pairs: Pairs,
    source: Array,
    center: Array,
    affine: Array,
    weight: Array,
    hidden: Array,
    grad_hidden: Array,
    grad_moments: Array,
    grads: Gradients,
    grad_affine: Array,
    grad_weight: Array,
    rows: Array,
    active: Array,
    grad_rows: Array,
    grad_out: Array,
) -> None:
    right = paired(weight)
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        for row in range(count):
            for c in range(0, hidden.shape[1], LANES):
                slope = splat(2) * load(grad_moments, 2, c)
                by_moments = load(grad_moments, 1, c) + slope * load(hidden, start + row, c)
                store(load(grad_hidden, start + row, c) + by_moments, grad_out, row, c)
        _gather(pairs, start, source, center, rows[:count])
        _activate(rows[:count], affine, active)
        matmul_add(paired(grad_out[:count]).T, paired(active[:count]), grad_weight)
        matmul(grad_out[:count], right, grad_rows)
        _activate_backward(rows[:count], affine, active, grad_rows, grad_rows, grad_affine)
        _scatter(pairs, start, grad_rows[:count], grads)


@kernel
def pool_forward(
    pairs: Pairs,
    hidden: Array,
    affine: Array,
    weight_t: Array,
    maxima: Array,
    winners: Array,
    total: Array,
    gram: Array,
    active: Array,
    rows: Array,
) -> None:
    """Also the tile row of each maximum, and the sum and Gram matrix of the product's input."""
    right = paired(weight_t)
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        _activate(hidden[start : start + count], affine, active)
        _add_moments(active[:count], total)
        operand = paired(active[:count])
        matmul_add(operand.T, operand, gram)
        matmul(active[:count], right, rows)
        for m in range(pairs.tiles[tile], pairs.tiles[tile + 1]):
            first, end = pairs.starts[m] - start, pairs.starts[m + 1] - start
            for c in range(0, rows.shape[1], LANES):
                best, winner = splat(-np.inf if first < end else 0), splat(first)
                place = winner
                for row in range(first, end):
                    value = load(rows, row, c)
                    wins = (value > best) | (value != value)
                    best, winner = where(wins, value, best), where(wins, place, winner)
                    place += splat(1)
                store(best, maxima, m, c)
                store(winner, winners, m, c)


@kernel
def pool_backward(
    pairs: Pairs,
    hidden: Array,
    affine: Array,
    weight: Array,
    winners: Array,
    grad_maxima: Array,
    grad_total: Array,
    grad_gram: Array,
    grad_hidden: Array,
    grad_affine: Array,
    grad_weight: Array,
    active: Array,
    grad_active: Array,
) -> None:
    """``grad_gram`` is added to its transpose already. ``weight`` and its gradient are float32."""
    right = paired(grad_gram)
    for tile in range(len(pairs.tiles) - 1):
        start, count = _span(pairs, tile)
        rows = hidden[start : start + count]
        _activate(rows, affine, active)
        matmul(active[:count], right, grad_active)
        for row in range(count):
            for c in range(0, hidden.shape[1], LANES):
                add_to(load(grad_total, c), grad_active, row, c)
        for m in range(pairs.tiles[tile], pairs.tiles[tile + 1]):
            if pairs.starts[m] == pairs.starts[m + 1]:
                continue
            for out in range(len(weight)):
                row, grad = int(winners[m, out]), splat(grad_maxima[m, out])
                for c in range(0, hidden.shape[1], LANES):
                    add_to(grad * load(weight, out, c), grad_active, row, c)
                    add_to(grad * load(active, row, c), grad_weight, out, c)
        _activate_backward(rows, affine, active, grad_active, grad_hidden[start:], grad_affine)


@helper
def _span(pairs: Pairs, tile: int) -> tuple[int, int]:
    """A tile's first pair, and how many it has."""
    start = pairs.starts[pairs.tiles[tile]]
    return start, pairs.starts[pairs.tiles[tile + 1]] - start


@helper
def _gather(pairs: Pairs, start: int, source: Array, center: Array, rows: Array) -> None:
    for row in range(len(rows)):
        j, m = pairs.sources[start + row], pairs.centers[start + row]
        upcoming = pairs.sources[min(start + row + _AHEAD, len(pairs.sources) - 1)]
        for c in range(0, rows.shape[1], LANES):
            prefetch(source, upcoming, c)
            store(load(source, j, c) - load(center, m, c), rows, row, c)


@helper
def _scatter(pairs: Pairs, start: int, grad_rows: Array, grads: Gradients) -> None:
    source, center, copy, copy_start = grads
    for row in range(len(grad_rows)):
        j, m = pairs.sources[start + row], pairs.centers[start + row]
        upcoming = pairs.sources[min(start + row + _AHEAD, len(pairs.sources) - 1)]
        for c in range(0, grad_rows.shape[1], LANES):
            prefetch(source, upcoming, c)
            grad = load(grad_rows, row, c)
            if j - copy_start < len(copy):
                add_to(grad, copy, j - copy_start, c)
            else:
                add_to(grad, source, j, c)
            store(load(center, m, c) - grad, center, m, c)


@helper
def _add_moments(rows: Array, moments: Array) -> None:
    for c in range(0, rows.shape[1], LANES):
        total = squares = splat(0)
        for row in range(len(rows)):
            value = load(rows, row, c)
            total += value
            squares += value * value
        add_to(splat(len(rows)), moments, 0, c)
        add_to(total, moments, 1, c)
        add_to(squares, moments, 2, c)


@helper
def _activate(rows: Array, affine: Array, active: Array) -> None:
    for row in range(len(rows)):
        for c in range(0, rows.shape[1], LANES):
            value = load(rows, row, c) * load(affine, 0, c) + load(affine, 1, c)
            store(maximum(splat(0), value), active, row, c)


@helper
def _activate_backward(
    rows: Array,
    affine: Array,
    active: Array,
    grad_active: Array,
    grad_rows: Array,
    grad_affine: Array,
) -> None:
    for c in range(0, rows.shape[1], LANES):
        scale = load(affine, 0, c)
        zero = grad_scale = grad_shift = splat(0)
        for row in range(len(rows)):
            grad = where(load(active, row, c) != zero, load(grad_active, row, c), zero)
            grad_scale += grad * load(rows, row, c)
            grad_shift += grad
            store(grad * scale, grad_rows, row, c)
        add_to(grad_scale, grad_affine, 0, c)
        add_to(grad_shift, grad_affine, 1, c)
