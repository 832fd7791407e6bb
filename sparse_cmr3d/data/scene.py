"""A labelled scan, and a collection of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparse_cmr3d.structures.frame import Frame


@dataclass(frozen=True)
class Scene:
    """Metres, z up, near the origin."""

    name: str
    points: np.ndarray  # (N, 3) float32
    boxes: np.ndarray  # (K, 7) float32
    labels: np.ndarray  # (K,) int64: indices into the dataset's classes
    instances: np.ndarray | None = None  # (N,) int32: each point's box, or -1
    colors: np.ndarray | None = None  # (N, 3) float32, 0 to 1
    frame: Frame | None = None  # how the file's coordinates became these; None: unchanged
    floor: float | None = None  # its height, if that is known

    def keeping(self, objects: np.ndarray) -> Self:
        """With the objects that a (K,) mask picks. The others' points become background."""
        numbers = np.r_[np.where(objects, objects.cumsum() - 1, -1), -1].astype(np.int32)
        instances = None if self.instances is None else numbers[self.instances]
        boxes, labels = self.boxes[objects], self.labels[objects]
        return replace(self, boxes=boxes, labels=labels, instances=instances)


class Scenes(ABC):
    """One split of a dataset. Constructors take ``split``: ``train``, ``val`` or ``all``."""

    description: str  # names the data in a run's first line and in metrics.json
    classes: tuple[str, ...]
    oriented: bool  # whether boxes have a yaw

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> Scene: ...

    # Override these three where they come cheaper than the scene's points.

    def name(self, index: int) -> str:
        """Unique in the split, and usable as a file name."""
        return self[index].name

    def frame(self, index: int) -> Frame | None:
        return self[index].frame

    def objects(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A scene's boxes and labels."""
        scene = self[index]
        return scene.boxes, scene.labels

    def whole(self) -> "Scenes":
        """The same split, with no scan cut into tiles."""
        return self

    def spread(self, count: int) -> "Scenes":
        """At most ``count`` of the scenes, taken at equal steps through the split."""
        count = min(count, len(self))
        return Subset(self, [place * len(self) // count for place in range(count)])

    def mean_sizes(self) -> np.ndarray:
        """(classes, 3) size templates. A class with no box gets the mean of all boxes."""
        boxes, labels = map(np.concatenate, zip(*map(self.objects, range(len(self))), strict=True))
        sizes = np.tile(boxes[:, 3:6].mean(0) if len(boxes) else 1.0, (len(self.classes), 1))
        sizes = np.broadcast_to(sizes, (len(self.classes), 3)).astype(np.float32)
        for label in np.unique(labels):
            sizes[label] = boxes[labels == label, 3:6].mean(0)
        return sizes.clip(min=0.01)


class Subset(Scenes):
    def __init__(self, source: Scenes, places: list[int]) -> None:
        self.source, self.places = source, places
        self.classes, self.oriented = source.classes, source.oriented
        self.description = f"{len(places):,} scenes of {source.description}"

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: int) -> Scene:
        return self.source[self.places[index]]
