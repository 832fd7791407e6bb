"""The one JSON form of a scan's objects: `detect`'s output, saved predictions and labels."""

import json
import unicodedata
import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame

OBJECT_KEYS = ("label", "center", "size", "yaw", "score", "objectness", "class_scores")


@dataclass(frozen=True)
class Record:
    """A checked file. Boxes are in its scan's own frame and units."""

    path: Path
    up: str | None
    units: str | None
    names: tuple[str, ...]
    boxes: np.ndarray  # (K, 7) float64
    objectness: np.ndarray  # (K,)
    class_scores: tuple[dict[str, float], ...]
    content: dict[str, Any]  # the top-level keys other than "objects"

    @property
    def classes(self) -> tuple[str, ...]:
        """Every class that the file names, in order of appearance."""
        scored = (name for row in self.class_scores for name in row)
        return tuple(dict.fromkeys([*scored, *self.names]))

    def where(self, index: int) -> str:
        """Names an object in an error message."""
        return f"{self.path}: object {index + 1} ({self.names[index]})"

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """(K,) indices into ``classes``."""
        for index, name in enumerate(self.names):
            if name not in classes:
                raise InputError(
                    f"{self.where(index)}: unknown label; the classes are {', '.join(classes)}"
                )
        return np.array([classes.index(name) for name in self.names], np.int64)

    def detections(self, classes: Sequence[str], frame: Frame | None) -> Detections:
        """In the model's frame. An object with no objectness is certain to count."""
        frame = frame or Frame()
        if self.up not in (None, frame.up):
            raise InputError(f"{self.path}: its boxes have {self.up} up, and its scan {frame.up}")
        self.labels(classes)
        scores = [[row.get(name, 0.0) for name in classes] for row in self.class_scores]
        return Detections(
            frame.boxes_to_model(self.boxes).astype(np.float32),
            self.objectness.astype(np.float32),
            np.array(scores, np.float32).reshape(len(scores), len(classes)),
            tuple(classes),
        )


def write_detections(
    path: Path,
    found: Detections,
    *,
    points: int,
    frame: Frame | None,
    full: bool = False,
    threshold: float | None = None,
    dropped: int = 0,
    scan: str | None = None,
    extra: dict[str, Any] | None = None,
) -> None:
    """Write boxes of the model's frame in the file's.

    ``full`` adds objectness and class scores, and rounds nothing. With a ``threshold``, only the
    objects above it are counted. Naming the ``scan`` lets `written_for` recognise the file later.
    ``extra`` holds more top-level keys.
    """
    frame = frame or Frame()
    boxes, scores = frame.boxes_to_file(found.boxes), found.scores.astype(float)
    if not full:
        boxes, scores = boxes.round(5) + 0.0, scores.round(4)
    objects = [
        {"label": found.classes[label], "center": box[:3], "size": box[3:6], "yaw": box[6]}
        | {"score": score}
        for label, box, score in zip(found.labels, boxes.tolist(), scores.tolist(), strict=True)
    ]
    if full:
        for index, entry in enumerate(objects):
            row = found.class_scores[index].tolist()
            entry["objectness"] = float(found.objectness[index])
            entry["class_scores"] = dict(zip(found.classes, row, strict=True))
    counted = found if threshold is None else found.select(found.objectness > threshold)
    content = {
        "scan": scan,
        "points": int(points),
        "dropped": dropped or None,
        "up": frame.up,
        "vertical": frame.vertical,
        "units": frame.units,
        **(extra or {}),
        "objects": objects,
        "counts": counted.counts(),
    }
    content = {key: value for key, value in content.items() if value is not None}
    if scan is not None:
        content["checksum"] = _checksum(content)
    with replacing(path) as partial:
        partial.write_text(_layout(content), "utf-8", "backslashreplace")


def written_for(path: Path) -> str | None:
    """The scan that `detect` wrote a file for; None if it did not, or the file has been edited."""
    try:
        content = _load(path)
    except InputError:
        return None
    return content.get("scan") if content.pop("checksum", None) == _checksum(content) else None


def read_record(path: Path) -> Record:
    """Read and check a file. An error names the file, and the object at fault."""
    content = _load(path)
    names, boxes, objectness, class_scores = [], [], [], []
    where = str(path)
    try:
        up, units = content.get("up"), content.get("units")
        Frame("z" if up is None else up, "m" if units is None else units)
        for number, entry in enumerate(content.pop("objects"), 1):
            where = f"{path}: object {number}"
            names.append(_name(entry))
            where += f" ({names[-1]})"
            boxes.append(_box(entry))
            objectness.append(_number(entry, "objectness", 1.0))
            class_scores.append(_class_scores(entry, names[-1]))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    table = np.array(boxes, float).reshape(-1, 7)
    scores = np.array(objectness, float), tuple(class_scores)
    return Record(path, up, units, tuple(names), table, *scores, content)


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(content, dict) or not isinstance(content.get("objects"), list):
        raise InputError(f'{path}: expected {{"objects": [...]}}')
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        for key, value in pairs:
            if content[key] != value:
                raise ValueError(f'"{key}" is given twice')
    return content


def _name(entry: Any) -> str:
    label = entry.get("label") if isinstance(entry, dict) else None
    if not isinstance(label, str) or not label.strip():
        raise InputError('needs a "label", the name of its class')
    for key in entry:
        # Other keys are the user's own, but a misspelt "yaw" would silently read as 0.
        if key not in OBJECT_KEYS and key.strip().lower() in OBJECT_KEYS:
            raise InputError(f'write "{key}" as "{key.strip().lower()}"')
    return unicodedata.normalize("NFC", " ".join(label.split()))


def _are_numbers(values: Collection[Any]) -> bool:
    return set(map(type, values)) <= {int, float} and sum(map(abs, values)) < 1e30


def _number(entry: dict[str, Any], key: str, default: float) -> float:
    value = entry.get(key)
    if value is not None and not _are_numbers([value]):
        raise InputError(f'"{key}" must be a number, not {_json(value)}')
    return default if value is None else value


def _box(entry: dict[str, Any]) -> list[float]:
    for key in ("center", "size"):
        value = entry.get(key)
        if value is None:
            raise InputError(f'has no "{key}"')
        if not (isinstance(value, list) and len(value) == 3 and _are_numbers(value)):
            raise InputError(f'"{key}" must be three finite numbers, not {_json(value)}')
    return [*entry["center"], *entry["size"], _number(entry, "yaw", 0.0)]


def _class_scores(entry: dict[str, Any], name: str) -> dict[str, float]:
    # Above zero, so that the label stays the top class.
    scores = entry.get("class_scores") or {name: max(_number(entry, "score", 1.0), 1e-12)}
    if not (isinstance(scores, dict) and _are_numbers(scores.values())):
        raise InputError('"class_scores" must give a number for each class name')
    return scores


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _checksum(content: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(content).encode()):08x}"


def _layout(content: dict[str, Any]) -> str:
    """JSON with one object to a line, which is easy to correct by hand."""
    values = {key: _json(value) for key, value in content.items()}
    if content["objects"]:
        rows = ",\n".join(f"    {_json(entry)}" for entry in content["objects"])
        values["objects"] = f"[\n{rows}\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {value}' for key, value in values.items()) + "\n}\n"
