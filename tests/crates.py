"""A dataset that never changes, and that every release can load: see training/format1."""

import numpy as np

from sparse_cmr3d.data.scene import Scene, Scenes


class Crates(Scenes):
    description, classes, oriented = "crates", ("low", "tall"), False

    def __init__(self, split):
        self.first = 100 * (split == "val")

    def __len__(self):
        return 8

    def __getitem__(self, index):
        rng = np.random.default_rng(self.first + index)
        sizes = np.array([[0.9, 0.9, 0.4], [0.6, 0.6, 1.2]]) * rng.uniform(0.9, 1.1, (2, 3))
        centers = np.c_[rng.permutation([-1, 1]), rng.uniform(-0.5, 0.5, 2), sizes[:, 2] / 2]
        owner = np.arange(600, dtype=np.int32) % 3 - 1
        points = centers[owner] + sizes[owner] * rng.uniform(-0.5, 0.5, (600, 3))
        points[owner < 0] = rng.uniform(-2, 2, (200, 3)) * [1, 0.5, 0]
        boxes = np.c_[centers, sizes, [0, 0]].astype(np.float32)
        return Scene(f"crates{index}", points.astype(np.float32), boxes, np.arange(2), owner)
