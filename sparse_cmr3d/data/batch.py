"""Training batches: each step's depends on the seed and the step's number alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.data.augment import Augment
from sparse_cmr3d.data.preprocess import Preprocess
from sparse_cmr3d.data.primitives import PrimitiveTargets
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.ops import points_in_boxes


class Truth(NamedTuple):
    """The K objects of all the scenes, packed."""

    boxes: Tensor  # (K, 7)
    labels: Tensor  # (K,)
    scene: Tensor  # (K,)
    targets: Tensor  # (K, 18, 3): where points on each face and edge should vote
    owner: Tensor  # (B, N): each point's object, or -1
    anchor: Tensor  # (B, N, 3): its flat face, upright face and edge, or -1
    has_instances: bool  # `owner` comes from instance ids, not from the boxes


class Batch(NamedTuple):
    points: Tensor  # (B, N, 3)
    features: Tensor  # (B, N, F)
    geometry: Any  # the backbone's
    truth: Truth


@dataclass(frozen=True)
class Batches:
    """Called with a step, gives this process's share of its scenes: names, and the batch."""

    scenes: Scenes
    preprocess: Preprocess
    augment: Augment
    primitives: PrimitiveTargets
    geometry: Callable[[Tensor], Any]
    size: int  # scenes a step, over all processes
    seed: int = 0
    rank: int = 0
    world_size: int = 1

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self.scenes) / self.size)

    def __call__(self, step: int) -> tuple[list[str], Batch]:
        epoch, place = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self.seed, epoch]).permutation(len(self.scenes))
        # An epoch's last batch is filled from its first, so that every step has the same shape.
        chosen = order.take(np.arange(self.size) + place * self.size, mode="wrap")
        mine = range(self.rank, self.size, self.world_size)
        drawn = [self._draw(epoch, int(chosen[i]), i // len(self.scenes)) for i in mine]
        return [scene.name for scene, _ in drawn], self._collate(drawn)

    def _draw(self, epoch: int, index: int, repeat: int) -> tuple[Scene, np.ndarray]:
        """The scene as the network sees it, and its points' features.

        A batch larger than the data holds a scene several times, each with draws of its own.
        """
        rng = np.random.default_rng([self.seed, epoch, index, 1 + repeat])
        scene = self.augment(self.scenes[index], self.scenes.oriented, rng)
        sample = self.preprocess.scene(scene, rng)
        instances = None if scene.instances is None else scene.instances[sample.index]
        seen = Scene(scene.name, sample.points, scene.boxes, scene.labels, instances)
        return seen, sample.features

    def _collate(self, drawn: Sequence[tuple[Scene, np.ndarray]]) -> Batch:
        scenes, features = zip(*drawn, strict=True)
        owners = [_owners(scene) for scene in scenes]
        anchors, targets = zip(
            *(self.primitives(s.points, o, s.boxes) for s, o in zip(scenes, owners, strict=True)),
            strict=True,
        )
        counts = [len(scene.boxes) for scene in scenes]
        owner = np.stack(owners)
        first = (np.cumsum(counts) - counts).astype(owner.dtype)[:, None]
        truth = Truth(
            boxes=torch.from_numpy(np.concatenate([scene.boxes for scene in scenes])),
            labels=torch.from_numpy(np.concatenate([scene.labels for scene in scenes])),
            scene=torch.from_numpy(np.repeat(np.arange(len(scenes)), counts)),
            targets=torch.from_numpy(np.concatenate(targets)),
            owner=torch.from_numpy(np.where(owner >= 0, owner + first, -1)),
            anchor=torch.from_numpy(np.stack(anchors)),
            has_instances=all(scene.instances is not None for scene in scenes),
        )
        points = torch.from_numpy(np.stack([scene.points for scene in scenes]))
        return Batch(points, torch.from_numpy(np.stack(features)), self.geometry(points), truth)


def _owners(scene: Scene) -> np.ndarray:
    """(N,) each point's box, or -1: its instance's or, failing ids, the smallest that holds it."""
    if scene.instances is not None:
        return scene.instances
    owner = np.full(len(scene.points), -1, np.int32)
    inside = points_in_boxes(torch.from_numpy(scene.points), torch.from_numpy(scene.boxes)).numpy()
    for box in np.argsort(-scene.boxes[:, 3:6].prod(1), kind="stable"):
        owner[inside[:, box]] = box
    return owner
