"""A folder of predictions: one JSON file for each scene, in `detect`'s form."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from sparse_cmr3d.data.reading import reading
from sparse_cmr3d.data.scene import Scenes
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.suppression import Protocol
from sparse_cmr3d.io.labels import Record, read_record, write_detections
from sparse_cmr3d.metrics.scores import Outcome
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame

FOLDER = "predictions"
AT_50 = "at-0.5"  # inside it: the boxes for mAP@0.5, where the protocol keeps other ones


class Source(NamedTuple):
    """What a file says of its scene."""

    name: str
    points: int
    frame: Frame | None


class Saved(NamedTuple):
    scenes: Scenes  # what the files are of
    found: list[tuple[Detections, Detections]]  # as in `Outcome`, in the files' own classes
    classes: tuple[str, ...]
    protocol: Protocol | None  # known, like the threshold, if an evaluation wrote the files
    threshold: float | None
    has_objectness: bool  # so the files may list boxes that are not meant to count


def write_predictions(
    out: Path,
    sources: Sequence[Source],
    outcomes: Sequence[Outcome],
    protocol: Protocol,
    threshold: float,
) -> None:
    extra = {"evaluation": {"protocol": asdict(protocol), "threshold": threshold}}
    for source, outcome in zip(sources, outcomes, strict=True):
        lists = {out / FOLDER: outcome.found}
        if protocol.suppresses_twice:
            lists[out / FOLDER / AT_50] = outcome.found_at_50
        for folder, found in lists.items():
            write_detections(
                folder / f"{source.name}.json",
                found,
                points=source.points,
                frame=source.frame,
                full=True,
                threshold=threshold,
                extra=extra,
            )


def read_predictions(folder: Path, scenes: Scenes) -> Saved:
    """Every scene's file in ``folder``, or in the ``predictions`` folder that it holds."""
    if (folder / FOLDER).is_dir():
        folder = folder / FOLDER
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of predictions")
    # An evaluation saves a large scan tile by tile, and `detect` saves it whole.
    tiles = set(_paths(folder, scenes)) - set(_paths(folder, scenes.whole()))
    if not any(path.is_file() for path in tiles):
        scenes = scenes.whole()
    paths = _paths(folder, scenes)
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(
            f"{missing[0]}: no such file: {len(missing):,} of the data's {len(paths):,} scenes "
            "have no predictions"
        )

    first = read_record(paths[0])
    protocol = threshold = None
    if settings := first.content.get("evaluation"):
        with reading(first.path):
            protocol, threshold = Protocol(**settings["protocol"]), settings["threshold"]

    found, has_objectness = [], False
    for index, path in enumerate(paths):
        frame = scenes.frame(index)
        record = read_record(path)
        has_objectness |= record.has_objectness
        boxes = at_50 = _boxes(record, first, frame)
        if protocol and protocol.suppresses_twice:
            at_50 = _boxes(read_record(folder / AT_50 / path.relative_to(folder)), first, frame)
        found.append((boxes, at_50))
    classes = dict.fromkeys(name for boxes, _ in found if len(boxes) for name in boxes.classes)
    return Saved(scenes, found, tuple(classes), protocol, threshold, has_objectness)


def _paths(folder: Path, scenes: Scenes) -> list[Path]:
    return [folder / f"{scenes.name(index)}.json" for index in range(len(scenes))]


def _boxes(record: Record, first: Record, frame: Frame | None) -> Detections:
    if record.content.get("evaluation") != first.content.get("evaluation"):
        raise InputError(
            f"{record.path}: saved under another protocol or threshold than {first.path}"
        )
    # A file with no objects names no class, and `Detections` needs one.
    return record.detections(record.classes or ("",), frame)
