"""What a backbone gives a head: seeds, or levels of features at several scales."""

from typing import NamedTuple

from torch import Tensor


class Foreground(NamedTuple):
    """The candidates that seeds were chosen from, for the loss that teaches the choice."""

    logits: Tensor  # (B, C): the candidate lies on an object
    index: Tensor  # type: ignore[assignment]  # (B, C): its source point


class Seeds(NamedTuple):
    position: Tensor  # (B, S, 3) float32
    feature: Tensor  # (B, S, width)
    index: Tensor  # type: ignore[assignment]  # (B, S): the source point
    foreground: Foreground | None = None


class Scale(NamedTuple):
    """What a backbone promises of one of its levels."""

    spacing: float  # metres between neighbouring voxels, roughly
    width: int


class Level(NamedTuple):
    """The V voxels of one scale, of all B scenes together. Some rows may be padding."""

    position: Tensor  # (V, 3) float32
    feature: Tensor  # (V, width)
    source: Tensor  # (V,): a point in the voxel, among the batch's B * N
    member: Tensor  # (B, V) bool: the voxel lies in that scene; padding lies in none
