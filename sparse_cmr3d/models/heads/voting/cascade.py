"""Refinement: each stage corrects the boxes before it from the primitives at their anchors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sparse_cmr3d.config.ranges import Count, Positive
from sparse_cmr3d.models.layers.abstraction import SetAbstraction
from sparse_cmr3d.models.layers.basic import head, mlp
from sparse_cmr3d.structures.anchors import ANCHORS, FACES, place
from sparse_cmr3d.structures.votes import Cues, Primitives, Refined

LARGEST_LOG_RATIO = 3.0


def gather_cues(kinds: Sequence[Primitives], always_kept: int) -> Cues:
    """Join kinds of primitive. The likeliest of each pass any threshold, so stages always learn."""

    def cues(kind: Primitives) -> Cues:
        chance = kind.flag.detach().softmax(-1)[..., 1]
        cutoff = chance.topk(min(always_kept, chance.shape[1])).values[:, -1:]
        return Cues(kind.center, kind.clusters.feature, chance, chance >= cutoff, kind.classes)

    return Cues(*(torch.cat(field, 1) for field in zip(*map(cues, kinds), strict=True)))


class Scores(NamedTuple):
    """Logits that a stage of a cascade corrects."""

    objectness: Tensor
    classes: Tensor
    quality: Tensor


class Stage(nn.Module):
    """With ``classes=0`` this is H3DNet's stage, which has no class or quality output.

    With ``residual_scores``, its scores are corrections to those before, as its box is.
    """

    def __init__(
        self,
        width: int,
        threshold: float,
        classes: int,
        oriented: bool,
        residual_scores: bool,
        widths: Sequence[Count],
        radius: Positive,
        neighbors: Count,
    ) -> None:
        super().__init__()
        self.threshold, self.residual_scores = threshold, residual_scores
        self.faces = SetAbstraction(width, widths, radius, neighbors)
        self.edges = SetAbstraction(width, widths, radius, neighbors)
        narrow = widths[-1]
        self.match, self.class_match = head(narrow, narrow, 2), head(narrow, narrow, 2)
        self.anchor = mlp(narrow, narrow, narrow)
        self.merge = mlp(len(ANCHORS) * narrow, width)
        self.parts = [2, 7 if oriented else 6, min(classes, 1), classes]
        self.head = head(width, width, width, sum(self.parts))
        with torch.no_grad():
            for parameter in self.head[-1].parameters():
                parameter.split(self.parts)[1].zero_()  # the correction starts at zero

    def output_names(self, classes: Sequence[str]) -> dict[str, list[object]]:
        scores = [("quality",), *classes] if self.parts[3] else []
        return {"head.2": [*range(sum(self.parts[:2])), *scores]}

    def forward(
        self, start: Tensor, prior: Scores, feature: Tensor, faces: Cues, edges: Cues
    ) -> Refined:
        """Refine (B, P, 7) boxes and their scores, given the proposals' (B, P, width) features."""
        anchors = place(start, ANCHORS)
        at_faces = self._pool(self.faces, faces, anchors[:, :, :FACES])
        at_edges = self._pool(self.edges, edges, anchors[:, :, FACES:])
        pooled = torch.cat([at_faces, at_edges], 2)
        merged = self.merge(self.anchor(pooled).flatten(2)) + feature
        objectness, change, quality, classes = self.head(merged).split(self.parts, -1)
        offset, correction = nn.functional.pad(change, (0, 7 - change.shape[-1])).split((3, 4), -1)
        growth, turn = correction.split((3, 1), -1)
        center, size, yaw = start.split((3, 3, 1), -1)
        size = size * growth.clamp(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO).exp()
        boxes = torch.cat([center + offset, size, yaw + turn], -1)
        if self.residual_scores and self.parts[3]:
            objectness, classes, quality = (
                own + earlier.detach()
                for own, earlier in zip((objectness, classes, quality), prior, strict=True)
            )
        matches = self.match(pooled), self.class_match(pooled)
        return Refined(start, boxes, correction, objectness, *matches, classes, quality)

    def _pool(self, pool: SetAbstraction, cues: Cues, anchors: Tensor) -> Tensor:
        """(B, P, A, 3) -> (B, P, A, C)."""
        centers = anchors.flatten(1, 2)
        group = pool.group(cues.center, centers, cues.kept(self.threshold))
        return pool(cues.center, cues.feature, centers, group).unflatten(1, anchors.shape[1:3])
