"""Finding the objects in a scan, whatever its format, frame and size."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, overload

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.data.preprocess import Sample
from sparse_cmr3d.errors import InputError, check_fraction
from sparse_cmr3d.inference.found import Found, Search, class_indices
from sparse_cmr3d.inference.predictor import Predictor, without_repeats
from sparse_cmr3d.inference.reading import Prepared, Progress, Reader, Source, is_many
from sparse_cmr3d.inference.suppression import VOTENET, distinct, suppress
from sparse_cmr3d.inference.tiles import join
from sparse_cmr3d.io.depth import DepthImage
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.ops.cpu.threads import blocking_threads
from sparse_cmr3d.scans.level import Levelled
from sparse_cmr3d.scans.tiles import Tile, within
from sparse_cmr3d.structures.detections import Detections, Prediction, Votes
from sparse_cmr3d.structures.frame import Units
from sparse_cmr3d.structures.scan import naming

GPU_BATCH = 8  # tiles. One at a time keeps a CPU busy, and fits in its cache.


class Detector:
    """``Detector.pretrained()("room.ply").counts()``. Threads may share one."""

    def __init__(
        self, model: ModelFile, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> None:
        self.model = model
        self.predictor = Predictor(model, device, precision)
        device = self.predictor.device
        self.batch_size = 1 if device.type == "cpu" else GPU_BATCH
        self._gpu = str(device) if device.type == "cuda" else None  # MPS has no float64

    @classmethod
    @blocking_threads()
    def load(
        cls, path: str | Path, device: str | torch.device = "auto", precision: str = "fp32"
    ) -> Self:
        """From a model file, or a run's folder."""
        return cls(ModelFile.load(path), device, precision)

    @classmethod
    def pretrained(cls, device: str | torch.device = "auto", precision: str = "fp32") -> Self:
        return cls.load("pretrained", device, precision)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.classes

    @property
    def reading_threads(self) -> int:
        """Enough to keep the network fed."""
        return min(self.batch_size, os.cpu_count() or 1)

    @overload
    def __call__(
        self, scan: str | os.PathLike | np.ndarray | Tensor | DepthImage, *args: Any, **kwargs: Any
    ) -> Found: ...
    @overload
    def __call__(self, scan: Iterable[Source], *args: Any, **kwargs: Any) -> list[Found]: ...
    def __call__(
        self,
        scan: Any,
        threshold: float | None = None,
        up: str | None = None,
        units: Units | None = None,
        *,
        classes: str | Sequence[str] | None = None,
        columns: int | None = None,
    ) -> Found | list[Found]:
        """The objects in a file, in (N, 3+) points or in a `DepthImage`. A list gives a list.

        By default the threshold is the model's own, all its classes are listed, and ``up`` and
        ``units`` are estimated. ``columns`` is for raw .bin files.
        """
        results: Iterable[Found | InputError]
        if many := is_many(scan):
            results = self.stream(scan, threshold, up, units, classes=classes, columns=columns)
        else:
            wanted = self._wanted(threshold, classes)
            results = self._results([self.reader(up, units, columns)(scan)], *wanted)
        found = []
        for result in results:
            if isinstance(result, InputError):
                raise result
            found.append(result)
        return found if many else found[0]

    def stream(
        self,
        scans: Iterable[Source],
        threshold: float | None = None,
        up: str | None = None,
        units: Units | None = None,
        *,
        classes: str | Sequence[str] | None = None,
        columns: int | None = None,
    ) -> Iterator[Found | InputError]:
        """Each scan's result in turn, while the next ones are read. A bad scan gives its error."""
        readings = self.reader(up, units, columns).ahead(scans, self.reading_threads)
        return self.results(readings, threshold, classes)

    def results(
        self,
        readings: Iterable[Future[Prepared]],
        threshold: float | None = None,
        classes: str | Sequence[str] | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Found | InputError]:
        """`stream`, for scans that are read elsewhere. ``progress`` sums to 1 for each."""
        wanted = self._wanted(threshold, classes)
        group: list[Prepared] = []
        for reading in readings:
            if not isinstance(error := reading.exception(), InputError):
                group.append(reading.result())
            if error or sum(max(1, len(each.tiles)) for each in group) >= self.batch_size:
                yield from self._results(group, *wanted, progress)
                group = []
            if isinstance(error, InputError):
                yield error
            del reading  # or a large scan would stay in memory while the next is read
        yield from self._results(group, *wanted, progress)

    def search(self, scan: Levelled, threshold: float | None = None) -> Detections:
        """The objects in a levelled scan, in its frame."""
        prepared = Prepared("the scan", None, scan, self.reader().cut(scan))
        return self._search([prepared], self._wanted(threshold, None)[0])[0].found

    @blocking_threads()
    def warm_up(self) -> None:
        """Compile or load the network's kernels now, so that the first scan need not wait."""
        noise = np.random.default_rng(0).random((2000, 3), np.float32)
        points, stages = self.predictor([self.model.preprocess(noise, noise, None)])
        distinct(suppress(stages[-1], points, self.classes, replace(VOTENET, min_objectness=0))[0])

    def reader(
        self, up: str | None = None, units: Units | None = None, columns: int | None = None
    ) -> Reader:
        """What prepares scans as the model needs them."""
        reader = Reader.of(self.model.network.description, up, units, columns)
        return replace(reader, device=self._gpu)

    @property
    def voxel(self) -> float | None:
        """The size of the voxels that the model takes, if it does not draw points."""
        return self.model.preprocess.voxel

    def _wanted(
        self, threshold: float | None, classes: str | Sequence[str] | None
    ) -> tuple[float, list[int] | None]:
        threshold = check_fraction(self.model.threshold if threshold is None else threshold)
        return threshold, None if classes is None else class_indices(classes, self.classes)

    def _results(
        self,
        group: list[Prepared],
        threshold: float,
        labels: list[int] | None,
        progress: Progress | None = None,
    ) -> Iterator[Found | InputError]:
        try:
            searched = self._search(group, threshold, progress)
        except InputError as error:
            if len(group) == 1:
                yield error
            else:
                for each in group:
                    yield from self._results([each], threshold, labels)
            return
        for found in map(Found.of, searched):
            # After suppression, so that a desk does not become a table when tables are asked for.
            yield found if labels is None else found.select(np.isin(found.labels, labels))

    @blocking_threads()
    def _search(
        self, group: list[Prepared], threshold: float, progress: Progress | None = None
    ) -> list[Search]:
        protocol = replace(VOTENET, min_objectness=threshold)
        tiles = [(each, tile) for each in group for tile in each.tiles]
        found: list[Detections] = []
        votes: list[np.ndarray] = []
        for start in range(0, len(tiles), self.batch_size):
            batch = tiles[start : start + self.batch_size]
            points, stages = self.predictor([self._sample(each, tile) for each, tile in batch])
            # A sparse scan's points are repeated to fill the sample: count each of them once.
            points = without_repeats(points, [len(tile.rows) for _, tile in batch])
            found += suppress(_likely(stages[-1], threshold), points, self.classes, protocol)
            votes += _in_scans(getattr(stages, "votes", None), [tile for _, tile in batch])
            if progress:
                progress(sum(1 / len(each.tiles) for each, _ in batch))
        searches, end = [], 0
        for each in group:
            own = slice(end, end := end + len(each.tiles))
            objects = join(each.tiles, found[own], self.classes)
            searches.append(Search(each.scan, objects, each.path, votes[own]))
        return searches

    def _sample(self, prepared: Prepared, tile: Tile) -> Sample:
        scan, preprocess = prepared.scan, self.model.preprocess
        if prepared.voxel:  # they need no averaging again
            preprocess = replace(preprocess, voxel=None, points=len(tile.rows))
        colors = None if scan.colors is None else scan.colors.take(tile.rows, 0)
        with naming(prepared.name):
            return preprocess(tile.local(scan.points), colors, None, floor=0.0)


def _likely(prediction: Prediction, threshold: float) -> Prediction:
    """Without the boxes that no scene can keep, where finding them needs no wait for a GPU."""
    if not prediction.boxes.is_cpu:
        return prediction
    columns = (prediction.objectness > threshold).any(0)
    return Prediction(*(field[:, columns] for field in prediction))


def _in_scans(votes: Votes | None, tiles: list[Tile]) -> list[np.ndarray]:
    """For each tile of a batch, the rows of the votes from its core, in its scan's frame."""
    if votes is None:
        return []
    rows, parts = votes.rows.float().cpu().numpy(), []
    for tile, member in zip(tiles, votes.member.cpu().numpy(), strict=True):
        own = rows.compress(member, 0)
        if tile.turn or tile.offset.any():
            own[:, :3], own[:, 3:6] = tile.to_scan(own)[:, :3], tile.to_scan(own[:, 3:])[:, :3]
        parts.append(own[within(own, tile.core)] if np.isfinite(tile.core).any() else own)
    return parts
