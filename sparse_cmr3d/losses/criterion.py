"""What a head's loss is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from sparse_cmr3d.losses.terms import EPSILON, Term, stack
from sparse_cmr3d.runtime.distributed import global_sum, world_size
from sparse_cmr3d.structures.batch import Batch, Truth


class Loss(NamedTuple):
    objective: Tensor  # averaging its gradient over processes gives the global batch's
    names: tuple[str, ...]  # "total", then every term
    values: Tensor  # their values over the global batch, detached


def no_targets(points: Tensor, truth: Truth) -> Any:
    return ()


class Criterion(nn.Module):
    """A subclass gives `terms`. It is built from its head, of which it keeps only numbers.

    ``targets`` derives from a batch whatever needs no weights. Loader workers call it ahead of the
    step, so it must pickle, and its result reaches `terms` as ``batch.targets``.
    """

    def __init__(self, head: Any) -> None:
        super().__init__()
        self.oriented: bool = head.oriented
        self.targets: Callable[[Tensor, Truth], Any] = no_targets

    def terms(self, output: Any, batch: Batch) -> dict[str, Term]:
        raise NotImplementedError

    def forward(self, output: Any, batch: Batch) -> Loss:
        terms = self.terms(output, batch)
        weights, totals, sizes = stack(terms.values())
        all_totals, all_sizes = global_sum(torch.stack([totals.detach(), sizes]))
        objective = (totals * (weights * world_size() / (all_sizes + EPSILON))).sum()
        means = all_totals / (all_sizes + EPSILON)
        names = [
            name if len(term.total) == 1 else f"{name}_{i + 1}"
            for name, term in terms.items()
            for i in range(len(term.total))
        ]
        total = (weights * means).sum(0, keepdim=True)
        return Loss(objective, ("total", *names), torch.cat([total, means]))
