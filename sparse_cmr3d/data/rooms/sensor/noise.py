"""Smooth random fields."""

import numpy as np

from sparse_cmr3d.ops.cpu.jit import helper

LATTICE = 32  # smooth noise interpolates a lattice of this many random numbers a side
NOISE = LATTICE**3


@helper
def smooth_noise(noise: np.ndarray, x: float, y: float, z: float) -> float:
    """From 0 to 1, mostly near 0.5, changing over a distance of about 1."""
    x, y, z = x + 4096, y + 4096, z + 4096
    i, j, k = int(x), int(y), int(z)
    x, y, z = x - i, y - j, z - k
    at, total = (i * LATTICE + j) * LATTICE + k, 0.0
    for a in range(2):
        for b in range(2):
            corner = at + (a * LATTICE + b) * LATTICE
            low, high = noise[corner & NOISE - 1], noise[corner + 1 & NOISE - 1]
            total += (x if a else 1 - x) * (y if b else 1 - y) * (low + z * (high - low))
    return total


@helper
def cell_key(x: float, y: float, z: float) -> int:
    """A scrambled number for the unit cube that holds a point."""
    key = (int(x + 1024) * 2731 + int(y + 1024)) * 2731 + int(z + 1024)
    return key * 648_055_693 >> 24
