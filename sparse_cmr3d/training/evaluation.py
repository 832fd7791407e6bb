"""Scoring a model, or its saved predictions, on a dataset."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.data.loading import prefetch
from sparse_cmr3d.data.preprocess import Preprocess, Sample
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.suppression import VOTENET, Protocol, suppress
from sparse_cmr3d.metrics.scores import Outcome
from sparse_cmr3d.runtime import distributed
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
    results = []
    share = range(distributed.rank(), len(scenes), distributed.world_size())
    items = prefetch(partial(_prepare, scenes, preprocess, seed), share, workers)
    while batch := list(islice(items, batch_size)):
        with torch.no_grad():
            points, predictions = predict([item.sample for item in batch])
            stages = [_suppress(stage, points, classes, protocol) for stage in predictions]
        for item, *kept in zip(batch, *stages, strict=True):
            outcomes = [_outcome(item.objects, both, scenes.classes) for both in kept]
            results.append((item.place, item.source, outcomes))
        if advance:
            advance(len(batch))

    results = [result for share in distributed.gather(results) for result in share]
    _, sources, by_scene = zip(*sorted(results, key=lambda result: result[0]), strict=True)
    by_stage = list(zip(*by_scene, strict=True))
    return Evaluation(scenes, by_stage, classes, protocol, threshold, sources)


def rescore(
    folder: str | Path,
    scenes: Scenes,
    protocol: Protocol | None = None,
    *,
    threshold: float | None = None,
) -> Evaluation:
    """Score the boxes listed in ``<folder>/<scene>.json``, with no further suppression.

    Files that an evaluation saved hold its protocol, which ``protocol`` must not contradict, and
    its threshold, which ``threshold`` replaces.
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
        threshold = PAPER_THRESHOLD if saved.threshold is None else saved.threshold
    _check(scenes, saved.classes or scenes.classes, str(folder), threshold)
    outcomes = [
        _outcome(scenes.objects(index), both, scenes.classes)
        for index, both in enumerate(saved.found)
    ]
    # Hand-made files name only the classes that they found, so none of the data's is unknown.
    classes = tuple(dict.fromkeys(saved.classes + scenes.classes))
    return Evaluation(scenes, [outcomes], classes, saved.protocol, threshold)


def _check_size(scenes: Scenes) -> None:
    if len(scenes) == 0:
        raise InputError(f"{scenes.description}: there are no scenes to score")


def _check(scenes: Scenes, classes: tuple[str, ...], owner: str, threshold: float) -> None:
    if not set(classes) & set(scenes.classes):
        raise InputError(
            f"{owner} has the classes {', '.join(classes)}, "
            f"and the data has none of them: {', '.join(scenes.classes)}"
        )
    if not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise InputError(f"the threshold is a number from 0 to 1, not {threshold!r}")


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
    """Match classes by name. A box whose top class is none of ``classes`` is left out."""
    if found.classes == classes:
        return found
    found = found.select(np.isin(found.classes, classes)[found.labels])
    scores = np.zeros((len(found), len(classes)), np.float32)
    for column, name in enumerate(classes):
        if name in found.classes:
            scores[:, column] = found.class_scores[:, found.classes.index(name)]
    return Detections(found.boxes, found.objectness, scores, classes)
