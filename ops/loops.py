"""Loops for the plain operators that still hold when sizes are symbolic, as in an export."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def blocks(rows: Tensor, dim: int, pairs_per_row: int) -> Sequence[Tensor]:
    """The pieces that an all-pairs operator takes at once, so that its memory is bounded."""
    if not (isinstance(pairs_per_row, int) and isinstance(rows.shape[dim], int)):
        return [rows]
    return rows.split(max(1, 2**22 // max(1, pairs_per_row)), dim)


def repeat(
    turns: Tensor, step: Callable[..., tuple[Tensor, ...]], *state: Tensor
) -> tuple[Tensor, ...]:
    """``state = step(turn, *state)`` for each (1,) slice of ``turns``. A trace keeps it a loop."""
    if not torch.compiler.is_compiling():
        for turn in turns[:, None]:
            state = step(turn, *state)
        return state

    def advance(done: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        return done + 1, *step(turns.index_select(0, done[None]), *state)

    start, count = turns.new_zeros(()), turns.new_full((), turns.shape[0])
    return tuple(torch.while_loop(lambda done, *_: done < count, advance, (start, *state))[1:])
