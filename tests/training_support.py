"""A model and scenes small enough to train in a test."""

import numpy as np
import torch

from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.training.train import build_batches, build_step, new_model

TINY = (
    "experiment=quickstart",
    "backbone=pointnet2",
    "seeds=even",
    "device=cpu",
    "input.points=1000",
    "seeds.count=96",
    "seeds.candidates=256",
    "model.proposals=32",
    "train.batch_size=2",
)
# All that TINY's preset sets in the rooms is set here, so that `eval` gets the same ones.
FEW_ROOMS = (
    *("data.train_rooms=6", "data.val_rooms=3", "data.points=3000"),
    *("data.clutter=0.3", "data.damage=0.3", "data.max_area=35"),
)


class Blocks(Scenes):
    """Boxes on a floor, with points on their faces: ``counts[i]`` of them in scene i."""

    description = "blocks"

    def __init__(self, counts, points=2000, oriented=False, instances=True, classes="abc", used=2):
        self.counts, self.points, self.instances, self.used = counts, points, instances, used
        self.oriented, self.classes = oriented, tuple(classes)

    def __len__(self):
        return len(self.counts)

    def __getitem__(self, index):
        rng, count = np.random.default_rng(index), self.counts[index]
        side = int(np.ceil(np.sqrt(max(count, 1))))
        boxes = np.zeros((count, 7), np.float32)
        boxes[:, 3:6] = rng.uniform(0.4, 0.8, (count, 3))
        boxes[:, 0], boxes[:, 1] = np.multiply(np.divmod(np.arange(count), side), 1.3)
        boxes[:, 2] = boxes[:, 5] / 2 + 0.02
        boxes[:, 6] = rng.uniform(-3, 3, count) * self.oriented
        points = rng.uniform(-1, 1.3 * side, (self.points, 3)) * [1, 1, 0]
        owner = np.full(self.points, -1, np.int32)
        if count:
            owner[::2] = rng.integers(count, size=len(owner[::2]))
            shares = rng.uniform(0.01, 0.99, (len(owner[::2]), 3))
            shares[np.arange(len(shares)), rng.integers(3, size=len(shares))] = 0.99
            ring = corners(boxes)[owner[::2]]
            sides = ring[:, [1, 3, 4]] - ring[:, :1]
            points[::2] = ring[:, 0] + np.einsum("ns,nsx->nx", shares, sides)
        labels = np.arange(count) % self.used
        ids = owner if self.instances else None
        return Scene(f"block{index}", points.astype(np.float32), boxes, labels, ids)


def parts(scenes, *overrides, base=TINY):
    """The model, its step and its batches."""
    config = compose(*base, *overrides)
    model = new_model(config, scenes)
    step = build_step(config, model, torch.device(config.device))
    return model, step, build_batches(config, model, scenes)


def loss_of(step, batch):
    output = step.network(batch.points, batch.features, batch.geometry)
    return output, step.criterion(output, batch)
