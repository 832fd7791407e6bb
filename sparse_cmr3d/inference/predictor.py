"""A trained network, ready to run fast."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sparse_cmr3d.data.preprocess import Sample, stack
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.ops.cpu.threads import blocking_threads, run_tasks
from sparse_cmr3d.runtime.devices import autocast, find_device
from sparse_cmr3d.runtime.graphs import Graphed
from sparse_cmr3d.structures.detections import Prediction, Votes

FAR = 1e4  # metres: outside every box
Output = tuple[list[Prediction], Votes | None]


class Stages(list[Prediction]):
    """The boxes of the proposals and of each stage; and the head's votes, if it casts any."""

    def __init__(self, predictions: list[Prediction], votes: Votes | None) -> None:
        super().__init__(predictions)
        self.votes = votes


class Predictor:
    """Runs a copy of the model's network, with its batch norms folded away."""

    @blocking_threads()
    def __init__(
        self, model: ModelFile, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> None:
        self.model, self.device, self.precision = model, find_device(device), precision
        autocast(self.device, precision)
        self.network = folded(model.network).to(self.device)
        # A CUDA graph is recorded for one shape of input, so lengths that vary are rounded up.
        self.rounds_lengths = self.device.type == "cuda" and model.preprocess.voxel is not None
        # How the outputs of views that run side by side become one, if they do.
        self.join = getattr(self.network.head, "join", None) if self.device.type == "cpu" else None
        self._by_shape: dict[torch.Size, Graphed[Output]] = {}

    @torch.no_grad()
    @blocking_threads()
    def __call__(self, samples: Sequence[Sample]) -> tuple[Tensor, Stages]:
        """The (B, N, 3) points on the device, and what the network finds in them.

        Where a sample is shorter than N, the rest of its points lie outside every box.
        """
        batch = stack(samples)
        points, features = (torch.from_numpy(field).to(self.device) for field in batch[:2])
        length, lengths = points.shape[1], [len(sample.points) for sample in samples]
        real = without_repeats(points, lengths)
        if self.rounds_lengths:
            rows = torch.arange(1 << (length - 1).bit_length(), device=self.device) % length
            points, features = points[:, rows], features[:, rows]
        points, features = self.network.head.views(points, features)
        if self.join and len(points) > len(samples):
            views = list(zip(points.split(1), features.split(1), strict=True))
            outputs = run_tasks(lambda view: self._forward(*views[view]), len(views))
            return real, Stages(*self._decode(self.join(outputs)))
        backbone = self.network.backbone
        geometry = None if backbone.static_geometry else backbone.geometry(points)
        run = self._graphed(points.shape) if self.device.type == "cuda" else self._predict
        return real, Stages(*run(points, features, geometry))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.device, self.precision)

    def _graphed(self, shape: torch.Size) -> Graphed[Output]:
        if shape not in self._by_shape:
            self._by_shape.setdefault(shape, Graphed(self._predict, self.device))
        return self._by_shape[shape]

    def _predict(self, points: Tensor, features: Tensor, geometry: Any) -> Output:
        return self._decode(self._forward(points, features, geometry))

    def _forward(self, points: Tensor, features: Tensor, geometry: Any = None) -> Any:
        with autocast(self.device, self.precision):
            return self.network(points, features, geometry)

    def _decode(self, output: Any) -> Output:
        output = self.network.head.merge_views(output)
        return self.network.predictions(output), self.network.head.votes(output)


def without_repeats(points: Tensor, lengths: Sequence[int]) -> Tensor:
    """(B, N, 3) points of which only each scene's first ``lengths`` can lie in a box."""
    points = points[:, : max(lengths)]
    if min(lengths) < points.shape[1]:
        points = points.clone()
        for scene, length in zip(points, lengths, strict=True):
            scene[length:] = FAR
    return points.contiguous()
