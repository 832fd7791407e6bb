"""The loss of the refinement stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from sparse_cmr3d.config.ranges import NonNegative
from sparse_cmr3d.losses.matching import FAR, Match, Objects, chamfer, squared_distances
from sparse_cmr3d.losses.terms import Term, cross_entropy, mean, smooth_l1
from sparse_cmr3d.ops import paired_iou
from sparse_cmr3d.structures.anchors import ANCHORS, FACES, constant, place
from sparse_cmr3d.structures.votes import SMALLEST_SIZE, Cues, Refined

# TURNED[q][a]: which of a box's anchors is anchor `a` of the same box described q quarter turns on.
TURNED = tuple(
    tuple(ANCHORS.index((x * cos - y * sin, x * sin + y * cos, z)) for x, y, z in ANCHORS)
    for cos, sin in ((1, 0), (0, 1), (-1, 0), (0, -1))
)


class NearestPrimitives(NamedTuple):
    """For each of T stages, the kept primitive nearest to each true anchor."""

    center: Tensor  # (T, K, 18, 3)
    label: Tensor  # (T, K, 18)


@dataclass(frozen=True)
class StageLoss:
    """``weight`` times the mean over stages. The other figures weigh terms within a stage."""

    weight: NonNegative = 10.0
    matching: NonNegative = 0.5
    label: NonNegative = 0.1
    quality: NonNegative = 1.0
    match_radius: NonNegative = 0.3
    match_classes: tuple[float, float] = (0.3, 0.7)
    objectness_classes: tuple[float, float] = (0.2, 0.8)

    def __call__(
        self,
        stages: Sequence[Refined],
        thresholds: Sequence[float],
        cues: Sequence[Cues],
        objects: Objects,
        matched: Match,
        oriented: bool,
    ) -> dict[str, Term]:
        """The terms of all T stages, computed together."""
        stage = Refined(*map(torch.stack, zip(*stages, strict=True)))
        limits = constant(tuple(thresholds), objects.boxes.device)[:, None, None]
        nearest, positive, judged = (x.expand(len(stages), -1, -1) for x in matched)
        labels = objects.labels[nearest]
        truth, quarters = facing(objects.boxes[nearest], stage.start[..., 6])
        anchors = place(truth, ANCHORS)

        primitives = _nearest_primitives(cues, limits, objects)
        slot = (
            torch.arange(len(stages), device=labels.device)[:, None, None, None],
            nearest[..., None],
            constant(TURNED, labels.device)[quarters],
        )
        reach = torch.stack([anchors, place(stage.start, ANCHORS)]) - primitives.center[slot]
        match = (reach.norm(dim=-1) < self.match_radius).all(0)
        match &= objects.member.any(1)[:, None, None]
        class_match = match & (primitives.label[slot] == labels[..., None])

        share = self.weight / len(stages)
        matching, balance = share * self.matching, tuple(self.match_classes)
        judged_anchors = judged[..., None]
        objectness = cross_entropy(stage.objectness, positive, tuple(self.objectness_classes))
        squared = squared_distances(stage.boxes[..., :3], objects)
        center, coverage = chamfer(share, squared, objects, positive, len(stages))
        misplaced = (place(stage.boxes, ANCHORS) - anchors).norm(dim=-1)
        growth = (truth[..., 3:6].clamp(min=SMALLEST_SIZE) / stage.start[..., 3:6]).log()
        turn = truth[..., 6] - stage.start[..., 6]

        over = partial(mean, stages=len(stages))
        terms = {
            "match": over(matching, cross_entropy(stage.match, match, balance), judged_anchors),
            "class_match": over(
                matching, cross_entropy(stage.class_match, class_match, balance), judged_anchors
            ),
            "objectness": over(matching / 2, objectness, judged),
            "matched_objectness": over(matching / 2, objectness, match.any(-1)),
            "center": center,
            "coverage": coverage,
            "anchors": over(share, misplaced, match & positive[..., None]),
            "size": over(share, smooth_l1(stage.correction[..., :3], growth).mean(-1), positive),
        }
        if oriented:
            terms["yaw"] = over(share, smooth_l1(stage.correction[..., 3], turn), positive)
        if stage.classes.numel():
            closest = objects.boxes[squared.argmin(-1)]
            good = paired_iou(stage.boxes.detach(), closest, oriented) >= limits
            good &= objects.member.any(1)[:, None]
            quality = binary_cross_entropy_with_logits(
                stage.quality[..., 0], good.to(stage.quality.dtype), reduction="none"
            )
            terms["class"] = over(
                share * self.label, cross_entropy(stage.classes, labels), positive
            )
            terms["quality"] = over(share * self.quality, quality)
        return terms


def facing(boxes: Tensor, yaw: Tensor) -> tuple[Tensor, Tensor]:
    """The same (..., 7) boxes, described with a yaw within 45 degrees of ``yaw``.

    Also returns how many quarter turns that took, 0 to 3.
    """
    quarters = ((yaw - boxes[..., 6]) / (math.pi / 2)).round().nan_to_num()[..., None]
    center, footprint, height, own_yaw = boxes.split((3, 2, 1, 1), -1)
    footprint = footprint.where(quarters % 2 == 0, footprint.flip(-1))
    turned = torch.cat([center, footprint, height, own_yaw + quarters * (math.pi / 2)], -1)
    return turned, quarters[..., 0].long() % 4


@torch.no_grad()
def _nearest_primitives(
    cues: Sequence[Cues], limits: Tensor, objects: Objects
) -> NearestPrimitives:
    scene = objects.member.long().argmax(0)
    anchors = place(objects.boxes, ANCHORS).tensor_split([FACES], 1)
    centers, labels = [], []
    for kind, spots in zip(cues, anchors, strict=True):
        dropped = ~kind.kept(limits)[:, scene, None]  # (T, K, 1, N)
        distances = torch.cdist(spots, kind.center[scene]) + dropped * FAR
        nearest = scene[:, None], distances.argmin(-1)
        centers.append(kind.center[nearest])
        labels.append(kind.classes.argmax(-1)[nearest])
    return NearestPrimitives(torch.cat(centers, 2), torch.cat(labels, 2))
