"""The loss of the face and edge branches."""

from dataclasses import dataclass

from torch import Tensor

from sparse_cmr3d.config.ranges import NonNegative
from sparse_cmr3d.losses.terms import Term, cross_entropy, mean
from sparse_cmr3d.structures.votes import KINDS, Primitives


@dataclass(frozen=True)
class PrimitiveLoss:
    """The weight of each term."""

    flag: NonNegative = 30.0
    vote: NonNegative = 10.0
    center: NonNegative = 0.5
    size: NonNegative = 0.5
    label: NonNegative = 1.0
    edge_factor: NonNegative = 2.0  # on the edge branch's centre and class
    flag_classes: tuple[float, float] = (0.4, 0.6)

    def __call__(
        self,
        kind: str,
        found: Primitives,
        flagged: Tensor,
        target: Tensor,
        boxes: Tensor,
        labels: Tensor,
    ) -> dict[str, Term]:
        """Each seed's (B, S) flag, its (B, S, 3) target, and its object's box and label."""
        factor = self.edge_factor if kind == "edge" else 1.0
        terms = {
            "flag": mean(self.flag, cross_entropy(found.flag, flagged, tuple(self.flag_classes))),
            "vote": mean(self.vote, _l1(found.clusters.votes, target), flagged),
            "center": mean(self.center * factor, _l1(found.center, target), flagged),
            "class": mean(self.label * factor, cross_entropy(found.classes, labels), flagged),
        }
        if found.size.numel():
            terms["size"] = mean(self.size, _l1(found.size, boxes[..., KINDS[kind]]), flagged)
        return terms


def _l1(values: Tensor, target: Tensor) -> Tensor:
    return (values - target).abs().sum(-1)
