"""Furniture drawn from a folder of meshes."""

from pathlib import Path

import numpy as np

from sparse_cmr3d.data.rooms.parts import Dice, Shape


class Library:
    def __init__(self, folder: Path | None = None) -> None:
        self.samples = np.zeros((0, 6), np.float32)

    def substitute(self, shape: Shape, fitted: bool, dice: Dice) -> Shape:
        return shape
