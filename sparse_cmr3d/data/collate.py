"""From labelled scenes to a batch."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch

from sparse_cmr3d.data.augment import Augment
from sparse_cmr3d.data.preprocess import Preprocess, stack
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.models import Network
from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.batch import Batch, Truth


class Collate:
    """A ``collate_fn`` for any `Scenes`: it prepares what a network and its loss need.

    Without a ``criterion``, the targets are those of the network's default loss.
    """

    def __init__(
        self, network: Network, criterion: Criterion | None = None, augment: Augment | None = None
    ) -> None:
        self.preprocess = Preprocess(**network.description["preprocess"])
        self.augment, self.oriented = augment or Augment(), network.head.spec.oriented
        self.targets = (criterion or network.criterion()).targets
        # A spawned worker is sent the whole backbone, whose weights must not be those on a GPU.
        self.geometry = deepcopy(network.backbone).cpu().geometry

    def __call__(
        self, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator] | None = None
    ) -> Batch:
        """Each scene draws from its one of ``rngs``, or else from torch's seed."""
        rngs = rngs or np.random.default_rng(int(torch.randint(2**62, ()))).spawn(len(scenes))
        pairs = zip(scenes, rngs, strict=True)
        scenes = [self.augment(scene, self.oriented, rng) for scene, rng in pairs]
        sample = stack(list(map(self.preprocess.scene, scenes, rngs)))
        counts = [len(scene.boxes) for scene in scenes]
        owner = np.stack(list(map(_owners, scenes, sample.points, sample.index)))
        first = (np.cumsum(counts) - counts).astype(owner.dtype)[:, None]
        truth = Truth(
            boxes=torch.from_numpy(np.concatenate([scene.boxes for scene in scenes])).float(),
            labels=torch.from_numpy(np.concatenate([scene.labels for scene in scenes])).long(),
            scene=torch.from_numpy(np.repeat(np.arange(len(scenes)), counts)),
            owner=torch.from_numpy(np.where(owner >= 0, owner + first, -1)),
            has_instances=all(scene.instances is not None for scene in scenes),
        )
        points, features = torch.from_numpy(sample.points), torch.from_numpy(sample.features)
        return Batch(points, features, self.geometry(points), truth, self.targets(points, truth))


def _owners(scene: Scene, points: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Each drawn point's box, or -1: its instance's or, failing ids, the smallest that holds it."""
    if scene.instances is not None:
        return scene.instances[index]
    owner = np.full(len(points), -1, np.int32)
    inside = points_in_boxes(torch.from_numpy(points), torch.from_numpy(scene.boxes)).numpy()
    for box in np.argsort(-scene.boxes[:, 3:6].prod(1), kind="stable"):
        owner[inside[:, box]] = box
    return owner
