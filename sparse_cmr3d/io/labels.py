"""The one JSON form of a scan's objects: `detect`'s output, saved predictions and labels."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io import labelcloud
from sparse_cmr3d.io.fields import are_numbers, as_json, check_spelling, number, triple
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame, Units
from sparse_cmr3d.structures.names import choices, find_class, tidy

OBJECT_KEYS = ("label", "center", "size", "yaw", "score", "objectness", "class_scores")
OTHER_YAWS = re.compile(
    r"(yaw|heading|rot|rotations?|angle|theta|orientation|quaternion)(_?([yz]|deg|rad)\w*)?", re.I
)


@dataclass(frozen=True)
class Record:
    """A checked file. Boxes are in its scan's own frame and units."""

    path: Path
    up: str | None
    units: Units | None  # None too if the axes differ in units, which the scan itself declares
    names: tuple[str, ...]
    boxes: np.ndarray  # (K, 7) float64; labelCloud's need `on` unless z is up
    entries: tuple[dict[str, Any], ...]  # the objects, as the file has them
    content: dict[str, Any]  # the other top-level keys
    form: str | None = None  # which of labelCloud's it is, if any

    def on(self, frame: Frame) -> Self:
        """As it applies to a scan in this frame: labelCloud does not say which way is up."""
        if self.up not in (None, frame.up):
            raise InputError(f"{self.path}: its boxes have {self.up} up, and its scan {frame.up}")
        boxes = [_box(entry, self.form, frame) for entry in self.entries]
        return replace(self, boxes=np.array(boxes, float).reshape(-1, 7))

    @property
    def ids(self) -> tuple[int, ...]:
        """The file's own. An object with none, or with an earlier one's, gets the lowest free."""
        given = [
            entry.get("id") if type(entry.get("id")) is int else None for entry in self.entries
        ]
        unused = set(given) - {None}
        taken, ids = frozenset(unused), []
        free = (candidate for candidate in count() if candidate not in taken)
        for own in given:
            ids.append(own if own is not None and own in unused else next(free))
            unused.discard(own)
        return tuple(ids)

    @property
    def has_objectness(self) -> bool:
        return any(entry.get("objectness") is not None for entry in self.entries)

    @property
    def scores(self) -> tuple[float | None, ...]:
        """What a threshold cuts: each object's objectness, or else its score, if it has either."""
        return tuple(map(_score, self.entries))

    @property
    def objectness(self) -> np.ndarray:
        """(K,) the `scores`. An object with none is certain."""
        return np.array([1.0 if score is None else score for score in self.scores], float)

    @property
    def class_scores(self) -> tuple[dict[str, float], ...]:
        return tuple(map(_class_scores, self.entries, self.names))

    @property
    def classes(self) -> tuple[str, ...]:
        """Every class that the file names, in order of appearance."""
        scored = (name for row in self.class_scores for name in row)
        return tuple(dict.fromkeys([*scored, *self.names]))

    def where(self, index: int) -> str:
        """Names an object in an error message."""
        return f"{self.path}: object {index + 1} ({self.names[index]})"

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """(K,) indices into ``classes``. Case, spaces, hyphens and underscores do not matter."""
        labels = [find_class(name, classes) for name in self.names]
        if None in labels:
            index = labels.index(None)
            advice = choices(self.names[index], classes)
            raise InputError(f"{self.where(index)}: unknown label; {advice}")
        return np.array(labels, np.int64)

    def detections(self, classes: Sequence[str], frame: Frame | None) -> Detections:
        """In the model's frame."""
        frame = frame or Frame()
        boxes = frame.boxes_to_model(self.on(frame).boxes).astype(np.float32)
        self.labels(classes)
        columns = {name: find_class(name, classes) for name in self.classes}
        table = np.zeros((len(boxes), len(classes)), np.float32)
        for row, scores in zip(table, self.class_scores, strict=True):
            for name, score in scores.items():
                if columns[name] is not None:
                    row[columns[name]] = score
        return Detections(boxes, self.objectness.astype(np.float32), table, tuple(classes))


def read_record(path: Path) -> Record:
    """Read and check a file, ours or labelCloud's. An error names it, and the object at fault."""
    where = str(path)
    try:
        content = _load(path)
        check_spelling(content, ("up", "units"))
        up, units = content.get("up"), content.get("units")
        frame = Frame("z" if up is None else up, "m" if units is None else units)
        form = labelcloud.form_of(path, content)
        entries, names, boxes = content.pop("objects"), [], []
        for place, entry in enumerate(entries, 1):
            where = f"{path}: object {place}"
            names.append(_name(entry, "name" if form else "label"))
            where += f" ({names[-1]})"
            check_spelling(entry, OBJECT_KEYS)
            boxes.append(_box(entry, form, frame))
            _score(entry), _class_scores(entry, names[-1])
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    table = np.array(boxes, float).reshape(-1, 7)
    units = None if content.get("axis_scales") else units
    return Record(path, up, units, tuple(names), table, tuple(entries), content, form)


def new_record(path: Path, frame: Frame) -> Record:
    """For a scan that has no labels yet."""
    units = None if frame.axis_scales else frame.units
    return Record(path, frame.up, units, (), np.zeros((0, 7)), (), frame.to_dict())


def _load(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise InputError(error.strerror) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}") from None
    if not isinstance(content, dict) or not isinstance(content.get("objects"), list):
        raise InputError('expected {"objects": [...]}')
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        for key, value in pairs:
            if content[key] != value:
                raise ValueError(f'"{key}" is given twice')
    return content


def _name(entry: Any, key: str) -> str:
    name = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(name, str) or not tidy(name):
        raise InputError(f'needs a "{key}", the name of its class')
    return tidy(name)


def _box(entry: dict[str, Any], form: str | None, frame: Frame) -> list[float]:
    if form:
        return labelcloud.upright(labelcloud.read_box(entry, form), frame)
    center, size, yaw = triple(entry, "center"), triple(entry, "size"), number(entry, "yaw")
    if yaw is None:
        for key, value in entry.items():
            if OTHER_YAWS.fullmatch(key) and not isinstance(value, str | None):
                raise InputError(f'has "{key}" but no "yaw": give "yaw", in radians')
        yaw = 0.0
    # A network's angle can pass a whole turn, but not by much, and is never a round number.
    if abs(yaw) > math.tau * (1 if yaw % 0.5 == 0 else 2) and "class_scores" not in entry:
        radians = math.radians(yaw)
        raise InputError(
            f'"yaw" is in radians, and {yaw:g} looks like degrees: write {radians:.4f}'
        )
    return [*center, *size, yaw]


def _score(entry: dict[str, Any]) -> float | None:
    objectness, score = number(entry, "objectness"), number(entry, "score")
    return score if objectness is None else objectness


def _class_scores(entry: dict[str, Any], name: str) -> dict[str, float]:
    score = number(entry, "score")
    # Above zero, so that the label stays the top class.
    scores = entry.get("class_scores") or {name: 1.0 if score is None else max(score, 1e-12)}
    if not (isinstance(scores, dict) and are_numbers(scores.values())):
        raise InputError('"class_scores" must give a number for each class name')
    return scores


def edited(record: Record, changes: Mapping[int, dict[str, Any] | None], frame: Frame) -> bytes:
    """The file after changes to its objects, in the form that it had and with all else kept.

    Each of `Record.ids` may map to None, which deletes the object, or to new values of ``label``,
    ``center``, ``size`` and ``yaw``. Any other id maps to all four, for a new object.
    """
    entries = dict(zip(record.ids, record.entries, strict=True))
    boxes = dict(zip(record.ids, record.on(frame).boxes.tolist(), strict=True))
    for key, change in changes.items():
        if change is None:
            entries.pop(key, None)
            continue
        if record.form:
            change = _for_labelcloud(change, boxes.get(key, [0.0] * 7), frame, record.form)
        entries[key] = entries.get(key, {} if record.form else {"id": key}) | change
        if "label" in change:
            entries[key].pop("class_scores", None)
    names = [_name(entry, "name" if record.form else "label") for entry in entries.values()]
    content = {k: v for k, v in record.content.items() if k not in ("counts", "checksum")}
    if record.form:
        return encode(content | {"format": record.form, "objects": list(entries.values())})
    counts = dict(Counter(names).most_common())
    return encode(content | {"objects": list(entries.values()), "counts": counts})


def _for_labelcloud(
    change: dict[str, Any], box: list[float], frame: Frame, form: str
) -> dict[str, Any]:
    keys = {"name": change["label"]} if "label" in change else {}
    if change.keys() - {"label"}:
        center, size = change.get("center", box[:3]), change.get("size", box[3:6])
        keys |= labelcloud.box_keys([*center, *size, change.get("yaw", box[6])], frame, form)
    return keys


def write_detections(
    path: Path,
    found: Detections,
    *,
    points: int,
    frame: Frame | None,
    full: bool = False,
    threshold: float | None = None,
    extra: dict[str, Any] | None = None,
) -> None:
    """Write boxes of the model's frame in the file's.

    ``full`` is as for `objects_of`. With a ``threshold``, only the objects above it are counted.
    ``extra`` holds more top-level keys.
    """
    frame = frame or Frame()
    objects = objects_of(replace(found, boxes=frame.boxes_to_file(found.boxes)), frame, full)
    counted = found if threshold is None else found.select(found.objectness > threshold)
    header = {"points": int(points)} | frame.to_dict() | (extra or {})
    write_json(path, header | {"objects": objects, "counts": counted.counts()})


def objects_of(found: Detections, frame: Frame, full: bool = False) -> list[dict[str, Any]]:
    """The JSON form of each object in the file's frame, whose score is its objectness.

    In ``full``, nothing is rounded, the score is the ranking score, and all the others are added.
    """
    boxes = found.boxes.astype(float)
    scores = (found.class_scores.max(1) if full else found.objectness).astype(float)
    if not full:
        boxes[:, 6] -= math.tau * (boxes[:, 6] / math.tau).round()
        digits = max(5, decimals(frame, 1e-5))
        boxes, scores = boxes.round(digits) + 0.0, scores.round(4)
    objects = []
    for row, (label, box) in enumerate(zip(found.labels, boxes.tolist(), strict=True)):
        entry = {"id": row, "label": found.classes[label], "center": box[:3], "size": box[3:6]}
        objects.append(entry | {"yaw": box[6], "score": float(scores[row])})
        if full:
            every = found.class_scores[row].tolist()
            objects[-1]["objectness"] = float(found.objectness[row])
            objects[-1]["class_scores"] = dict(zip(found.classes, every, strict=True))
    return objects


def decimals(frame: Frame, metres: float) -> int:
    """How many it takes to show this length. A unit may be as long as a degree of latitude."""
    return max(0, round(math.log10(max(frame.axis_scales or [frame.scale]) / metres)))


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(encode(content))


def encode(content: dict[str, Any]) -> bytes:
    """JSON with one object to a line, which is easy to correct by hand."""
    values = {key: as_json(value) for key, value in content.items()}
    if content.get("objects"):
        rows = ",\n".join(f"    {as_json(entry)}" for entry in content["objects"])
        values["objects"] = f"[\n{rows}\n  ]"
    lines = ",\n".join(f"  {as_json(key)}: {value}" for key, value in values.items())
    return f"{{\n{lines}\n}}\n".encode("utf-8", "backslashreplace")
