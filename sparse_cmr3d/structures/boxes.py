"""Box geometry. A box is ``(cx, cy, cz, dx, dy, dz, yaw)``, yaw counter-clockwise about +z."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

# A box's 18 anchors, in half extents along its own axes.
FLAT_FACES = ((0, 0, -1), (0, 0, 1))
UPRIGHT_FACES = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0))
EDGES = (
    *((x, y, z) for z in (-1, 1) for x, y, _ in UPRIGHT_FACES),
    *((x, y, 0) for x in (-1, 1) for y in (-1, 1)),
)
ANCHORS = FLAT_FACES + UPRIGHT_FACES + EDGES
FACES = len(FLAT_FACES + UPRIGHT_FACES)

# The bottom ring of corners, then the top ring, and the pairs of them that edges join.
CORNERS = tuple((x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
CORNER_PAIRS = tuple(
    pair for i in range(4) for pair in ((i, (i + 1) % 4), (i + 4, (i + 1) % 4 + 4), (i, i + 4))
)


@cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """A table of numbers, copied to the device once: a CUDA graph cannot hold the copy."""
    with torch.inference_mode(False):
        return torch.tensor(values, device=device)


def place(boxes: Tensor, spots: tuple[tuple[int, int, int], ...]) -> Tensor:
    """(..., 7) boxes -> (..., len(spots), 3): where spots such as `ANCHORS` lie in the scene."""
    center, size, yaw = boxes[..., None, :].split((3, 3, 1), -1)
    x, y, z = (constant(spots, boxes.device) * (size / 2)).split(1, -1)
    cos, sin = yaw.cos(), yaw.sin()
    return center + torch.cat([x * cos - y * sin, x * sin + y * cos, z], -1)


def corners(boxes: np.ndarray) -> np.ndarray:
    """(K, 7) -> (K, 8, 3), in the order of `CORNERS`."""
    return place(torch.tensor(boxes), CORNERS).numpy()
