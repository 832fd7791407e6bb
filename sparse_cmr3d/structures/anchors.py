"""A box's 18 anchors: the centres of its faces and edges."""

from functools import cache

import torch
from torch import Tensor

# In half extents along the box's own axes.
FLAT_FACES = ((0, 0, -1), (0, 0, 1))
UPRIGHT_FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0))
EDGES = (
    *((x, y, z) for z in (-1, 1) for x, y, _ in UPRIGHT_FACES),
    *((x, y, 0) for x in (-1, 1) for y in (-1, 1)),
)
ANCHORS = FLAT_FACES + UPRIGHT_FACES + EDGES
FACES = len(FLAT_FACES + UPRIGHT_FACES)


def constant(values: tuple, device: torch.device) -> Tensor:
    """A table of numbers, copied to the device once: a CUDA graph cannot hold the copy."""
    if torch.compiler.is_compiling():  # a traced tensor must not outlive its trace
        return torch.tensor(values, device=device)
    return _cached(values, device)


@cache
def _cached(values: tuple, device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(values, device=device)


def place(boxes: Tensor, spots: tuple[tuple[int, int, int], ...]) -> Tensor:
    """(..., 7) boxes -> (..., len(spots), 3): where spots such as `ANCHORS` lie in the scene."""
    center, size, yaw = boxes[..., None, :].split((3, 3, 1), -1)
    return center + turn(constant(spots, boxes.device) * (size / 2), yaw)


def turn(vectors: Tensor, yaw: Tensor) -> Tensor:
    """(..., 3) vectors, turned about +z by a (..., 1) yaw."""
    x, y, z = vectors.split(1, -1)
    cos, sin = yaw.cos(), yaw.sin()
    return torch.cat([x * cos - y * sin, x * sin + y * cos, z], -1)
