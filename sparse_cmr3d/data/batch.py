"""Training batches: each step's depends on the seed and the step's number alone."""

import math
from dataclasses import dataclass

import numpy as np

from sparse_cmr3d.data.collate import Collate
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.structures.batch import Batch


@dataclass(frozen=True)
class Batches:
    """Called with a step, gives this process's share of its scenes: names, and the batch."""

    scenes: Scenes
    collate: Collate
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
        chosen = order.take(np.arange(self.size) + place * self.size, mode="wrap").tolist()
        mine = range(self.rank, self.size, self.world_size)
        scenes = [self.scenes[chosen[i]] for i in mine]
        # A batch larger than the data holds a scene several times, each with draws of its own.
        seeds = ([self.seed, epoch, chosen[i], 1 + i // len(self.scenes)] for i in mine)
        rngs = [np.random.default_rng(seed) for seed in seeds]
        return [scene.name for scene in scenes], self.collate(scenes, rngs)
