"""A batch of labelled scenes, as a network and its loss take it."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only


class Truth(NamedTuple):
    """The K objects of all the scenes, packed."""

    boxes: Tensor  # (K, 7)
    labels: Tensor  # (K,)
    scene: Tensor  # (K,)
    owner: Tensor  # (B, N): each point's object, or -1
    has_instances: bool  # `owner` comes from instance ids, not from the boxes


class Batch(NamedTuple):
    points: Tensor  # (B, N, 3)
    features: Tensor  # (B, N, F)
    geometry: Any  # the backbone's
    truth: Truth
    targets: Any = ()  # the loss's own

    def to(self, device: torch.device | str) -> "Batch":
        return tree_map_only(Tensor, lambda tensor: tensor.to(device, non_blocking=True), self)
