"""What a network predicts, and what is left of it after suppression."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:  # reading and drawing detections needs no torch
    from torch import Tensor


class Prediction(NamedTuple):
    """One stage's boxes for a batch, before suppression."""

    boxes: "Tensor"  # (B, P, 7)
    objectness: "Tensor"  # (B, P) probability
    class_scores: "Tensor"  # (B, P, classes): the ranking score of the box as each class


class Votes(NamedTuple):
    """What each of a batch's V voxels says of the object that it lies on.

    A row is its position, that object's centre, the chance that there is one and, optionally, its
    class. A voxel may have a second row, from another view of the scene.
    """

    rows: "Tensor"  # (V, 7) or (V, 8)
    member: "Tensor"  # (B, V) bool: it lies in that scene


@dataclass(frozen=True)
class Detections:
    """The objects found in one scan."""

    boxes: np.ndarray  # (K, 7): centre, full extents, yaw
    objectness: np.ndarray  # (K,)
    class_scores: np.ndarray  # (K, classes): the ranking score of the box as each class
    classes: tuple[str, ...]

    @property
    def labels(self) -> np.ndarray:
        """(K,) indices into ``classes``."""
        return self.class_scores.argmax(1)

    @property
    def scores(self) -> np.ndarray:
        """(K,) the chance that each object is right: the number that a threshold cuts."""
        return self.objectness

    def counts(self) -> dict[str, int]:
        """How many objects there are of each class found, the commonest first."""
        return dict(Counter(self.classes[label] for label in self.labels).most_common())

    def select(self, rows: np.ndarray) -> Self:
        """The objects that a mask or an index array picks."""
        return replace(
            self,
            boxes=self.boxes[rows],
            objectness=self.objectness[rows],
            class_scores=self.class_scores[rows],
        )

    def __len__(self) -> int:
        return len(self.boxes)
