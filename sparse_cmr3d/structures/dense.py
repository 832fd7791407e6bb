"""The outputs of the dense head. C counts classes."""

from typing import NamedTuple

from torch import Tensor

from sparse_cmr3d.structures.features import Level

DETAIL = -1  # the rank of the few finest voxels that detect small objects


class Segmentation(NamedTuple):
    """What each of the finest voxels says of the object that it lies on."""

    level: Level
    classes: Tensor  # (V, 1 + C) logits, the background first
    center: Tensor  # (V, 3)


class DenseOutput(NamedTuple):
    """A box from each of the V voxels of the levels that detect."""

    position: Tensor  # (V, 3)
    rank: Tensor  # (V,): which of those levels the voxel is of, or `DETAIL`
    member: Tensor  # (B, V) bool: it lies in that scene
    classes: Tensor  # (V, C) logits: it is one of the nearest to such an object's centre
    code: Tensor  # (V, 6) or (V, 11): that object's box, as `box_code` describes
    segmentation: Segmentation
    views: int = 1  # how many copies of each scene the voxels are from
