"""A loss is a weighted sum of masked means. Dividing last lets processes share denominators."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from sparse_cmr3d.structures.anchors import constant

EPSILON = 1e-6


class Term(NamedTuple):
    """One mean, or one for each stage."""

    weight: float
    total: Tensor  # (T,)
    size: Tensor  # (T,): how many values went into it


def mean(weight: float, values: Tensor, mask: Tensor | None = None, stages: int = 1) -> Term:
    """The mean of the values under a mask, for each of the ``stages`` along the first axis."""
    mask = torch.ones_like(values) if mask is None else mask.to(values.dtype).expand_as(values)
    total, size = (x.reshape(stages, -1).sum(1) for x in (values * mask, mask))
    return Term(weight, total, size)


def stack(terms: Collection[Term]) -> tuple[Tensor, Tensor, Tensor]:
    """The weights, totals and sizes of all the terms' means, each as one vector."""
    weights = tuple(term.weight for term in terms for _ in range(len(term.total)))
    totals, sizes = torch.cat([t.total for t in terms]), torch.cat([t.size for t in terms])
    return constant(weights, totals.device), totals, sizes


def cross_entropy(
    logits: Tensor, target: Tensor, weights: tuple[float, ...] | None = None
) -> Tensor:
    """(..., C), (...) -> (...), scaled by each target class's weight."""
    weight = None if weights is None else constant(weights, logits.device).to(logits.dtype)
    rows, labels = logits.flatten(0, -2), target.flatten().long()
    return functional.cross_entropy(rows, labels, weight, reduction="none").view(target.shape)


def smooth_l1(values: Tensor, target: Tensor) -> Tensor:
    return functional.smooth_l1_loss(values, target, reduction="none")
