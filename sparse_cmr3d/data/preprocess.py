"""Turning a scan's points into a network's input."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError


class Sample(NamedTuple):
    points: np.ndarray  # (count, 3) float32
    features: np.ndarray  # (count, F) float32
    index: np.ndarray  # type: ignore[assignment]  # (count,): where each point came from


@dataclass(frozen=True)
class Preprocess:
    """Travels in the model file, so that a model only ever sees points prepared its own way."""

    points: int = 40_000
    color: bool = False
    floor_percentile: float = 0.99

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
        order = np.arange(len(points)) if rng is None else rng.permutation(len(points))
        index = np.resize(order[: self.points], self.points)
        drawn = np.take(points, index, 0).astype(np.float32, copy=False)
        if floor is None:
            floor = float(np.percentile(points[:, 2], self.floor_percentile))
        features = drawn[:, 2:] - np.float32(floor)
        if self.color:
            if colors is None:
                raise InputError("the model takes colour, and the scan has none")
            features = np.hstack([features, colors[index] - 0.5], dtype=np.float32)
        return Sample(drawn, features, index)

    def scene(self, scene: Scene, rng: np.random.Generator) -> Sample:
        """Draw from a dataset's scene, which an error names."""
        try:
            return self(scene.points, scene.colors, rng)
        except InputError as error:
            raise InputError(f"{scene.name}: {error}") from None
