"""Turning a scan's points into a network's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.config.ranges import Count, Percent, Positive
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.scans.voxels import voxel_means


class Sample(NamedTuple):
    points: np.ndarray  # (count, 3) float32
    features: np.ndarray  # (count, F) float32
    index: np.ndarray  # type: ignore[assignment]  # (count,): where each point came from


def stack(samples: Sequence[Sample]) -> Sample:
    """Each field with a batch axis. Shorter samples repeat their points, which moves no mean."""
    if len(samples) == 1:
        return Sample(*(field[None] for field in samples[0]))
    rows = np.arange(max(len(sample.points) for sample in samples))
    fields = zip(*samples, strict=True)
    return Sample(*(np.stack([x.take(rows, 0, mode="wrap") for x in field]) for field in fields))


@dataclass(frozen=True)
class Preprocess:
    """Travels in the model file, so that a model only ever sees points prepared its own way."""

    points: Count = 40_000
    color: bool = False
    floor_percentile: Percent = 0.99
    voxel: Positive | None = None  # metres: the mean of each such voxel, in place of drawn `points`
    relative_color: bool = False  # less the scan's mean, so that a scan with none reads as plain
    color_gain: Positive = 1.0  # a room's colours differ little: unscaled, they are learned slowly

    @property
    def features(self) -> int:
        return 4 if self.color else 1

    def __call__(
        self,
        points: np.ndarray,
        colors: np.ndarray | None,
        rng: np.random.Generator | None,
        floor: float | None = None,
    ) -> Sample:
        """Draw from (N, 3) points or, without ``rng``, take the first: they are shuffled already.

        Height is measured from ``floor``, or else from a low percentile of z.
        """
        if len(points) == 0:
            raise InputError("the scan has no points")
        if self.color and colors is None and not self.relative_color:
            raise InputError("the model takes colour, and the scan has none")
        rows = np.hstack([points, colors]) if self.color and colors is not None else points
        if self.voxel:
            rows, index = voxel_means(rows, self.voxel)
            points = rows
        else:
            order = np.arange(len(points)) if rng is None else rng.permutation(len(points))
            index = np.resize(order[: self.points], self.points)
            rows = np.take(rows, index, 0).astype(np.float32, copy=False)
        if floor is None:
            floor = float(np.percentile(points[:, 2], self.floor_percentile))
        features = np.zeros((len(rows), self.features), np.float32)
        features[:, 0] = rows[:, 2] - np.float32(floor)
        if rows.shape[1] > 3:
            mean = np.full(len(rows), 1 / len(rows), np.float32) @ rows[:, 3:]
            features[:, 1:] = (
                rows[:, 3:] - (mean if self.relative_color else 0.5)
            ) * self.color_gain
        return Sample(np.ascontiguousarray(rows[:, :3]), features, index)

    def scene(self, scene: Scene, rng: np.random.Generator) -> Sample:
        """Draw from a dataset's scene, which an error names."""
        try:
            return self(scene.points, scene.colors, rng, scene.floor)
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
