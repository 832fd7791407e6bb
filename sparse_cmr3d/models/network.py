"""A detector's network: a backbone and a head."""

from typing import Any

from torch import Tensor, nn

from sparse_cmr3d.losses import Criterion
from sparse_cmr3d.models.backbones.base import Backbone
from sparse_cmr3d.models.heads.base import Head
from sparse_cmr3d.structures.detections import Prediction


class Network(nn.Module):
    """``description`` is what a model file stores to build it again, and to prepare its input."""

    def __init__(
        self, backbone: Backbone, head: Head, description: dict[str, Any] | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.description = backbone, head, description or {}
        if head.takes_levels:
            backbone.keep_levels_only()

    @property
    def oriented(self) -> bool:
        return self.head.oriented

    def forward(self, points: Tensor, features: Tensor, geometry: Any = None) -> Any:
        """(B, N, 3) points, (B, N, F) features and, if it is at hand, the backbone's geometry."""
        if geometry is None:
            geometry = self.backbone.geometry(points)
        extract = self.backbone.levels if self.head.takes_levels else self.backbone
        return self.head(extract(points, features, geometry))

    def predictions(self, output: Any) -> list[Prediction]:
        """Scored boxes, one set for each stage of refinement. The last is the result."""
        return self.head.predictions(output)

    def criterion(self, **settings: Any) -> Criterion:
        """The loss that matches the head."""
        return self.head.loss(self.head, **settings)
