"""A trained network, ready to run fast."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.data.preprocess import Sample
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.runtime.devices import autocast, find_device
from sparse_cmr3d.runtime.graphs import Graphed
from sparse_cmr3d.structures.detections import Prediction


class Predictor:
    """Runs a copy of the model's network, with its batch norms folded away."""

    def __init__(
        self, model: ModelFile, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> None:
        self.model, self.device, self.precision = model, find_device(device), precision
        autocast(self.device, precision)
        self.network = folded(model.network).to(self.device)
        self._by_batch_size: dict[int, Graphed[list[Prediction]]] = {}

    @torch.no_grad()
    def __call__(self, samples: Sequence[Sample]) -> tuple[Tensor, list[Prediction]]:
        """The (B, N, 3) points on the device, and the boxes of the proposals and of each stage."""
        points = torch.from_numpy(np.stack([s.points for s in samples])).to(self.device)
        features = torch.from_numpy(np.stack([s.features for s in samples])).to(self.device)
        if len(samples) not in self._by_batch_size:
            self._by_batch_size[len(samples)] = Graphed(self._predict, self.device)
        backbone = self.network.backbone
        geometry = None if backbone.static_geometry else backbone.geometry(points)
        return points, self._by_batch_size[len(samples)](points, features, geometry)

    def _predict(self, points: Tensor, features: Tensor, geometry: Any) -> list[Prediction]:
        with autocast(self.device, self.precision):
            return self.network.predictions(self.network(points, features, geometry))
