"""What a backbone is: points in, seeds out."""

from typing import Any, NamedTuple

from torch import Tensor, nn


class Foreground(NamedTuple):
    """The candidates that seeds were chosen from, for the loss that teaches the choice."""

    logits: Tensor  # (B, C): the candidate lies on an object
    index: Tensor  # type: ignore[assignment]  # (B, C): its source point


class Seeds(NamedTuple):
    position: Tensor  # (B, S, 3) float32
    feature: Tensor  # (B, S, width)
    index: Tensor  # type: ignore[assignment]  # (B, S): the source point
    foreground: Foreground | None = None


class Backbone(nn.Module):
    """Turns (B, N, 3) points and their (B, N, F) features into seeds ``width`` wide."""

    width: int
    static_geometry = False  # `geometry` never waits for a GPU, so it can be part of a CUDA graph

    def geometry(self, points: Tensor) -> Any:
        """Whatever depends on the points alone, as tensors in (named) tuples or lists.

        It uses no weights, so loader workers compute it ahead of the step. On CUDA, a tensor whose
        length varies between batches may reach `forward` lengthened with padding rows: -1 in
        integer tensors and 0 in others.
        """
        return ()

    def forward(self, points: Tensor, features: Tensor, geometry: Any) -> Seeds:
        raise NotImplementedError
