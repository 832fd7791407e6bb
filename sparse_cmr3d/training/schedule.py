"""The learning rate and batch norm momentum, at each point of a run."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sparse_cmr3d.config.ranges import Fraction, NonNegative, Positive

# (the epoch, with its fraction; the share of the run that is done) -> (rate, momentum)
Schedule = Callable[[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Steps:
    """The paper's: both fall in steps, at epochs of a run ``length`` epochs long.

    Any other run takes them at the same shares of its own length, unless ``stretch`` is given to
    multiply them.
    """

    rate: NonNegative
    milestones: Sequence[NonNegative]
    factor: NonNegative
    momentum: Fraction
    momentum_halves_every: Positive
    least_momentum: Fraction
    length: Positive = 360
    stretch: Positive | None = None

    def __call__(self, epoch: float, done: float) -> tuple[float, float]:
        epoch = epoch / self.stretch if self.stretch else round(done * self.length, 9)
        rate = self.rate * self.factor ** sum(epoch >= milestone for milestone in self.milestones)
        momentum = self.momentum * 0.5 ** (epoch // self.momentum_halves_every)
        return rate, max(momentum, self.least_momentum)


@dataclass(frozen=True)
class Cosine:
    """The rate climbs for the first ``warmup`` of the run, and falls to nothing by its end."""

    rate: NonNegative
    warmup: Fraction
    momentum: Fraction

    def __call__(self, epoch: float, done: float) -> tuple[float, float]:
        climb = 0.05 + 0.95 * done / self.warmup if done < self.warmup else 1.0
        return self.rate * climb * (1 + math.cos(math.pi * done)) / 2, self.momentum


@dataclass
class Budget:
    """A run ends with its steps or its seconds of training, whichever is spent first."""

    steps: int
    seconds: float = math.inf
    spent: float = 0.0

    def share(self, step: int) -> float:
        """How much of the run is done before this step: 1 at its end."""
        return min(1, max(step / self.steps if self.steps else 1, self.spent / self.seconds))
