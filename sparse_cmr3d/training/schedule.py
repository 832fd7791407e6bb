"""The learning rate and batch norm momentum, at each point of a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

# (the epoch, with its fraction; the share of the run that is done) -> (rate, momentum)
Schedule = Callable[[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Steps:
    """The paper's: both fall in steps, at fixed epochs, which ``stretch`` multiplies."""

    rate: float
    milestones: Sequence[float]
    factor: float
    momentum: float
    momentum_halves_every: float
    least_momentum: float
    stretch: float = 1.0

    def __post_init__(self) -> None:
        if min(self.stretch, self.momentum_halves_every) <= 0:
            raise ValueError("stretch and momentum_halves_every must be above 0")

    def __call__(self, epoch: float, done: float) -> tuple[float, float]:
        epoch /= self.stretch
        rate = self.rate * self.factor ** sum(epoch >= milestone for milestone in self.milestones)
        momentum = self.momentum * 0.5 ** (epoch // self.momentum_halves_every)
        return rate, max(momentum, self.least_momentum)


@dataclass(frozen=True)
class Cosine:
    """The rate climbs for the first ``warmup`` of the run, and falls to nothing by its end."""

    rate: float
    warmup: float
    momentum: float

    def __call__(self, epoch: float, done: float) -> tuple[float, float]:
        climb = 0.05 + 0.95 * done / self.warmup if done < self.warmup else 1.0
        return self.rate * climb * (1 + math.cos(math.pi * done)) / 2, self.momentum
