"""Pairing proposals with the packed objects of their own scene."""

from typing import NamedTuple

import torch
from torch import Tensor

from sparse_cmr3d.losses.terms import EPSILON, Term, mean

FAR = 1e12  # the squared distance to another scene's object: finite, so masks can multiply it


class Objects(NamedTuple):
    """A batch's K >= 1 objects, some of which may be padding."""

    boxes: Tensor  # (K, 7)
    labels: Tensor  # (K,)
    member: Tensor  # (B, K): the object can be matched in that scene
    real: Tensor  # (K,): it is no padding


class Match(NamedTuple):
    nearest: Tensor  # (B, P): the object nearest to each proposal's cluster
    positive: Tensor  # (B, P)
    judged: Tensor  # (B, P): positive or negative, rather than ignored


def pack(boxes: Tensor, labels: Tensor, scene: Tensor, scenes: int) -> Objects:
    """Rows whose ``scene`` is -1 are padding. One is added, so that there is always a row."""
    scene = torch.nn.functional.pad(scene, (0, 1), value=-1)
    real = scene >= 0
    boxes = torch.nn.functional.pad(boxes[:, :7], (0, 0, 0, 1))
    labels = torch.nn.functional.pad(labels.long(), (0, 1)).where(real, 0)
    return Objects(boxes, labels, scene == torch.arange(scenes, device=scene.device)[:, None], real)


def squared_distances(points: Tensor, objects: Objects) -> Tensor:
    """(..., B, P, 3) -> (..., B, P, K), to the objects' centres."""
    offsets = points[..., None, :] - objects.boxes[:, :3]
    return offsets.square().sum(-1).where(objects.member[:, None], FAR)


def match(clusters: Tensor, objects: Objects, near: float, far: float) -> Match:
    """A (B, P, 3) cluster is positive within ``near`` of a centre, and negative beyond ``far``."""
    squared, nearest = squared_distances(clusters.detach(), objects).min(-1)
    distance = (squared + EPSILON).sqrt()
    positive = distance < near
    return Match(nearest, positive, positive | (distance > far))


def chamfer(
    weight: float, squared: Tensor, objects: Objects, positive: Tensor, stages: int = 1
) -> tuple[Term, Term]:
    """From squared distances: positives to their nearest object, objects to their proposal."""
    return (
        mean(weight, squared.min(-1).values, positive, stages),
        mean(weight, squared.min(-2).values, objects.member & objects.real, stages),
    )
