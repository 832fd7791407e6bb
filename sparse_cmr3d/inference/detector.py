"""Finding the objects in a scan, whatever its format, frame and size."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.inference.suppression import VOTENET, suppress
from sparse_cmr3d.inference.tiles import join
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.scans.level import Levelled, prepare
from sparse_cmr3d.scans.tiles import cut
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame


@dataclass(frozen=True)
class Found(Detections):
    """Objects whose float64 boxes are in the scan's own frame and units, as `Frame` describes."""

    frame: Frame
    points: int  # the finite points read

    @classmethod
    def of(cls, found: Detections, scan: Levelled) -> Self:
        """From objects in the levelled scan."""
        boxes = scan.frame.boxes_to_file(found.boxes)
        return cls(
            boxes, found.objectness, found.class_scores, found.classes, scan.frame, scan.read
        )

    def corners(self) -> np.ndarray:
        """(K, 8, 3) in the scan's coordinates: the bottom ring, then the top."""
        return self.frame.to_file(corners(self.frame.boxes_to_model(self.boxes)))


class Detector:
    """``Detector.pretrained()("room.ply").counts()``"""

    def __init__(
        self, model: ModelFile, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> None:
        self.model = model
        self.predictor = Predictor(model, device, precision)

    @classmethod
    def load(
        cls, path: str | Path, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> Self:
        """From a model file, or a run's folder."""
        return cls(ModelFile.load(path), device, precision)

    @classmethod
    def pretrained(cls, device: str | torch.device = "auto", precision: str = "fp32") -> Self:
        return cls(ModelFile.pretrained(), device, precision)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    def __call__(
        self,
        scan: str | os.PathLike | np.ndarray | Tensor,
        threshold: float | None = None,
        up: str | None = None,
        units: str | None = None,
    ) -> Found:
        """The objects in a file, or in (N, 3+) points, whose objectness is above the threshold.

        By default the threshold is the model's own, and ``up`` and ``units`` are estimated.
        """
        if isinstance(scan, Tensor):
            scan = scan.detach().cpu().double().numpy()
        levelled = prepare(
            scan if isinstance(scan, str | os.PathLike) else np.asarray(scan), up, units
        )
        return Found.of(self.search(levelled, threshold), levelled)

    def search(
        self,
        scan: Levelled,
        threshold: float | None = None,
        advance: Callable[[float], object] | None = None,
    ) -> Detections:
        """The objects in the levelled scan's frame. ``advance`` is told each tile's share."""
        threshold = self.model.threshold if threshold is None else threshold
        if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
            raise InputError(f"the threshold is a number from 0 to 1, not {threshold!r}")
        protocol = replace(VOTENET, min_objectness=float(threshold))
        tiles, found = cut(scan.points), []
        for tile in tiles:
            colors = None if scan.colors is None else scan.colors[tile.rows]
            sample = self.model.preprocess(scan.points[tile.rows] - tile.offset, colors, None)
            points, stages = self.predictor([sample])
            # A sparse scan's points are repeated to fill the sample: count each of them once.
            found += suppress(stages[-1], points[:, : len(tile.rows)], self.classes, protocol)
            if advance:
                advance(1 / len(tiles))
        return join(tiles, found, self.classes)
