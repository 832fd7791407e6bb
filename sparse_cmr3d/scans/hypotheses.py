"""A scan stood one way up, and what the judge makes of it at one scale and another."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.cloud import Cloud
from sparse_cmr3d.scans.directions import planes, upright_axes
from sparse_cmr3d.scans.judge import CORRECTIONS, Verdict, judge
from sparse_cmr3d.scans.patches import Patches
from sparse_cmr3d.scans.views import Base, draw_view, find_bases, find_windows

# The ways to lay a square plan down. The judge errs a little differently in each.
SYMMETRIES = [
    np.diag([x, y, 1.0])[order] for order, y, x in product(([0, 1, 2], [1, 0, 2]), (1, -1), (1, -1))
]
LEAST_LIKELIHOOD = 1e-4  # real rooms surprise the judge more often than simulated ones
TRUSTED = 0.25  # the size of correction up to which a verdict on the scale counts in full


class Stand:
    """The cloud in metres, with z up. Bases and windows are in that frame."""

    def __init__(self, cloud: Cloud, scale: float, axes: np.ndarray) -> None:
        self.cloud, self.scale, self.axes = cloud, scale, axes
        self.patches = cloud.patches(scale).turned(axes)
        self.bases = find_bases(self.patches)

    @classmethod
    def along_walls(cls, cloud: Cloud, scale: float, vertical: np.ndarray) -> "Stand":
        return cls(cloud, scale, upright_axes(planes(cloud.patches(scale).normals), vertical))

    def windows(
        self, base: Base, count: int, patches: Patches | None = None
    ) -> Iterator[np.ndarray]:
        return islice(find_windows(self.patches if patches is None else patches, base), count)

    def judge(self, window: np.ndarray, zoom: float = 1.0, symmetry: int = 0) -> Verdict:
        """With ``zoom`` times as many metres to a unit."""
        flip = SYMMETRIES[symmetry % len(SYMMETRIES)] * zoom
        return judge(draw_view(self.cloud.points, flip @ self.axes * self.scale, flip @ window))

    def best_base(self) -> tuple[Base, Verdict]:
        """The lowest that is plainly a floor or, failing that, the most like one."""
        judged = []
        for base in self.bases:
            for window in self.windows(base, 2):
                judged.append((base, self.judge(window)))
                if judged[-1][1].no_building < 0:
                    break
            if judged[-1][1].upright > 2:
                break
        return max(judged, key=lambda pair: pair[1].upright)


class Trial(NamedTuple):
    scale: float
    verdict: Verdict

    def log_odds(self, log_scales: np.ndarray) -> np.ndarray:
        """That the scan is upright and has each of these scales."""
        likelihood = self.verdict.scales * len(CORRECTIONS) + LEAST_LIKELIHOOD
        corrections = log_scales - np.log(self.scale)
        return self.verdict.upright + np.interp(corrections, CORRECTIONS, np.log(likelihood))


class Hypothesis:
    """That one direction is up."""

    def __init__(self, vertical: np.ndarray) -> None:
        self.vertical = vertical
        self.trials: list[Trial] = []

    def add(self, stand: Stand, views: int = 1) -> None:
        """Judge a stand; with more ``views``, also a little larger and smaller, and elsewhere."""
        base, verdict = stand.best_base()
        if all(verdict.upright > trial.verdict.upright for trial in self.trials):
            self.vertical = stand.axes[2]
        self.trials.append(Trial(stand.scale, verdict))
        if views > 1:
            windows = list(stand.windows(base, 1 + views // 4))
            for number, zoom in enumerate(np.exp(np.linspace(-0.15, 0.15, views - 1))):
                verdict = stand.judge(windows[number % len(windows)], zoom, number + 1)
                self.trials.append(Trial(stand.scale * zoom, verdict))

    def log_odds(self, log_scales: np.ndarray) -> np.ndarray:
        """For each scale, the mean over the trials near it; minus infinity if there are none."""
        distances = np.abs(log_scales - np.log([[trial.scale] for trial in self.trials]))
        weights = np.exp(-0.5 * (distances / TRUSTED) ** 2) * (distances <= CORRECTIONS[-1])
        # A view that shows nothing of a room, such as one of a bare floor, says little.
        weights *= [[0.05 + 1 / (1 + np.exp(min(t.verdict.no_building, 9)))] for t in self.trials]
        total = (weights * [trial.log_odds(log_scales) for trial in self.trials]).sum(0)
        known = weights.any(0)
        return np.divide(total, weights.sum(0), out=np.full(len(total), -np.inf), where=known)
