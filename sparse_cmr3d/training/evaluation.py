"""Scoring a model, or its saved predictions, on a dataset."""

import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.loading import prefetch
from sparse_cmr3d.data.preprocess import Preprocess, Sample
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError, check_fraction
from sparse_cmr3d.inference.suppression import VOTENET, Protocol, suppress, upright
from sparse_cmr3d.metrics.scores import Outcome
from sparse_cmr3d.runtime import distributed
from sparse_cmr3d.runtime.devices import synchronize
from sparse_cmr3d.structures.detections import Detections, Prediction
from sparse_cmr3d.training.predictions import Source, read_predictions
from sparse_cmr3d.training.results import Evaluation

Predict = Callable[[Sequence[Sample]], tuple[Tensor, list[Prediction]]]

PAPER_THRESHOLD = 0.95


def evaluate(
    predict: Predict,
    scenes: Scenes,
    *,
    preprocess: Preprocess,
    classes: Sequence[str],
    protocol: Protocol = VOTENET,
    threshold: float = PAPER_THRESHOLD,
    seed: int = 0,
    batch_size: int = 1,
    workers: int = 0,
    advance: Callable[[int], object] | None = None,
) -> Evaluation:
    """Run a model, whose classes are ``classes``, on every scene.

    Under `torchrun`, every process must call this: each takes a share of the scenes and all get
    the whole result. ``advance`` is told how many scenes each of this process's batches held.
    """
    classes = tuple(classes)
    _check_size(scenes)
    _check(scenes, classes, "the model", threshold)
    results, seconds = [], []
    share = range(distributed.rank(), len(scenes), distributed.world_size())
    items = prefetch(partial(_prepare, scenes, preprocess, seed), share, workers)
    while batch := list(islice(items, batch_size)):
        start = time.perf_counter()
        with torch.no_grad():
            points, predictions = predict([item.sample for item in batch])
            synchronize(points.device)
            seconds.append((time.perf_counter() - start) / len(batch))
            if not scenes.oriented:
                predictions = [_upright(stage, points, protocol) for stage in predictions]
            stages = [_suppress(stage, points, classes, protocol) for stage in predictions]
        for item, *kept in zip(batch, *stages, strict=True):
            outcomes = [_outcome(item.objects, both, scenes.classes) for both in kept]
            results.append((item.place, item.source, outcomes))
        if advance:
            advance(len(batch))

    results = [result for share in distributed.gather(results) for result in share]
    _, sources, by_scene = zip(*sorted(results, key=lambda result: result[0]), strict=True)
    by_stage = list(zip(*by_scene, strict=True))
    each = float(np.median(seconds)) if seconds else None
    return Evaluation(scenes, by_stage, classes, protocol, threshold, sources, seconds=each)


def rescore(
    folder: str | Path,
    scenes: Scenes,
    protocol: Protocol | None = None,
    *,
    threshold: float | None = None,
) -> Evaluation:
    """Score the boxes listed in ``<folder>/<scene>.json``, with no further suppression.

    Files that an evaluation saved hold its protocol, which ``protocol`` must not contradict, and
    its threshold, which ``threshold`` replaces. Without either, boxes that have only a score all
    count.
    """
    _check_size(scenes)
    saved = read_predictions(Path(folder).expanduser(), scenes)
    scenes = saved.scenes
    if protocol and saved.protocol not in (None, protocol):
        raise InputError(
            f"{folder}: these boxes were kept under another protocol, {saved.protocol}: "
            "leave the protocol out, or run the model again"
        )
    if threshold is None:
        usual = PAPER_THRESHOLD if saved.has_objectness else 0.0
        threshold = usual if saved.threshold is None else saved.threshold
    _check(scenes, saved.classes or scenes.classes, str(folder), threshold)
    outcomes = [
        _outcome(scenes.objects(index), both, scenes.classes)
        for index, both in enumerate(saved.found)
    ]
    # Hand-made files name only the classes that they found, so none of the data's is unknown.
    classes = tuple(dict.fromkeys(saved.classes + scenes.classes))
    return Evaluation(
        scenes, [outcomes], classes, saved.protocol, threshold, about={"model": str(folder)}
    )


def _check_size(scenes: Scenes) -> None:
    if len(scenes) == 0:
        raise InputError(f"{scenes.description}: there are no scenes to score")


def _check(scenes: Scenes, classes: tuple[str, ...], owner: str, threshold: float) -> None:
    if set(match_classes(classes, scenes.classes)) == {None}:
        raise InputError(
            f"{owner} has the classes {', '.join(classes)}, "
            f"and the data has none of them: {', '.join(scenes.classes)}"
        )
    check_fraction(threshold)


class _Item(NamedTuple):
    place: int  # in the dataset
    source: Source
    objects: tuple[np.ndarray, np.ndarray]  # boxes and labels
    sample: Sample


def _prepare(scenes: Scenes, preprocess: Preprocess, seed: int, index: int) -> _Item:
    """A scene's points are drawn from the seed and its name, wherever it stands in the data."""
    scene = scenes[index]
    name = zlib.crc32(scene.name.encode(errors="backslashreplace"))
    sample = preprocess.scene(scene, np.random.default_rng([seed, name]))
    source = Source(scene.name, len(scene.points), scene.frame)
    return _Item(index, source, (scene.boxes, scene.labels), sample)


def _upright(prediction: Prediction, points: Tensor, protocol: Protocol) -> Prediction:
    if not prediction.boxes[..., 6].any():
        return prediction
    objectness = prediction.objectness * (prediction.objectness > protocol.min_objectness)
    return upright(prediction._replace(objectness=objectness), points)


def _suppress(
    prediction: Prediction, points: Tensor, classes: tuple[str, ...], protocol: Protocol
) -> list[tuple[Detections, Detections]]:
    """Each scene's boxes for counting and mAP@0.25, and its boxes for mAP@0.5."""
    found = at_50 = suppress(prediction, points, classes, protocol)
    if protocol.suppresses_twice:
        looser = replace(protocol, nms_iou=protocol.nms_iou_at_50)
        at_50 = suppress(prediction, points, classes, looser)
    return list(zip(found, at_50, strict=True))


def _outcome(
    objects: tuple[np.ndarray, np.ndarray],
    kept: tuple[Detections, Detections],
    classes: tuple[str, ...],
) -> Outcome:
    found = _in_classes(kept[0], classes)
    return Outcome(*objects, found, found if kept[1] is kept[0] else _in_classes(kept[1], classes))


def _in_classes(found: Detections, classes: tuple[str, ...]) -> Detections:
    """The scores of merged classes add up. A box whose top class has no match is left out."""
    if found.classes == classes:
        return found
    matches = _matches(found.classes, classes)
    found = found.select(matches.sum(1)[found.labels] > 0)
    return Detections(found.boxes, found.objectness, found.class_scores @ matches, classes)


@lru_cache
def _matches(names: tuple[str, ...], classes: tuple[str, ...]) -> np.ndarray:
    """(names, classes): 1 where a name is scored as that class."""
    rows = [np.arange(len(classes)) == label for label in match_classes(names, classes)]
    return np.array(rows, np.float32)
