"""A box as numbers that change smoothly with it, so that they can be regressed and averaged.

| Columns | Meaning |
|---|---|
| 0 to 2 | the centre |
| 3, 4 | the logarithms of the footprint's mean side, and of the height |
| 5, 6 | stretch: half the logarithm of dx / dy, along twice the yaw |
| 7, 8 | the box's axes: the direction of four times the yaw |
| 9, 10 | the way that it faces: the direction of the yaw |

A table turned half round has the same stretch and axes, so not knowing its front costs its box
nothing. An upright box has the first six columns alone.
"""

import math

import torch
from torch import Tensor

UPRIGHT, ORIENTED = 6, 11  # columns
MIRRORED = (-1, 1, 1, 1, 1, 1, -1, 1, -1, -1, 1)  # what negating x does to each
PADDING = 0.1  # metres added to every side, or a picture's thickness would outweigh all else
THINNEST = 0.01
LARGEST_LOG = 4.0


def encode(boxes: Tensor) -> Tensor:
    """(..., 7) -> (..., 11)."""
    center, size, yaw = boxes.split((3, 3, 1), -1)
    dx, dy, dz = (size.clamp(min=0) + PADDING).log().split(1, -1)
    stretch = (dx - dy) / 2 * _direction(2 * yaw)
    return torch.cat([center, (dx + dy) / 2, dz, stretch, _direction(4 * yaw), _direction(yaw)], -1)


def decode(code: Tensor) -> Tensor:
    """(..., 6) or (..., 11) -> (..., 7)."""
    yaw = _yaw(code) if code.shape[-1] == ORIENTED else torch.zeros_like(code[..., :1])
    size = (padded_size(code, yaw) - PADDING).clamp(min=THINNEST)
    return torch.cat([code[..., :3], size, yaw], -1)


def padded_size(code: Tensor, yaw: Tensor) -> Tensor:
    """(..., 3): the sides, with `PADDING`, along the axes of a (..., 1) yaw."""
    footprint, height, stretch = code[..., 3:4], code[..., 4:5], code[..., 5:7]
    stretch = (stretch * _direction(2 * yaw)[..., : stretch.shape[-1]]).sum(-1, keepdim=True)
    logs = torch.cat([footprint + stretch, footprint - stretch, height], -1)
    return logs.clamp(max=LARGEST_LOG).exp()


def _yaw(code: Tensor) -> Tensor:
    """The axes give the yaw but for quarter turns, and the facing chooses among those."""
    axes, facing = code[..., 7:9], code[..., 9:11]
    front = _angle(facing)
    # A facing that is sure of itself is nearly a unit long, and has its say on the axes too.
    sureness = facing.square().sum(-1, keepdim=True).clamp(max=1).square()
    yaw = _angle(axes + sureness * _direction(4 * front)) / 4
    return yaw + ((front - yaw) / (math.pi / 2)).round() * (math.pi / 2)


def _direction(angle: Tensor) -> Tensor:
    return torch.cat([angle.cos(), angle.sin()], -1)


def _angle(direction: Tensor) -> Tensor:
    return torch.atan2(direction[..., 1:], direction[..., :1])
