"""One page's edits to a label file."""

import math
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.labels import Record, edited
from sparse_cmr3d.runtime.files import Taken, locked, replacing
from sparse_cmr3d.structures.frame import Frame

_SAVING = Lock()


class Changed(Taken):
    """Someone else has written the label file."""


class Labelled(NamedTuple):
    label: str
    box: tuple[float, ...]  # in the levelled frame


def read_or_none(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


class Draft:
    """Every save starts again from the file as it was opened, so an undo restores it exactly.

    ``original`` is the file that ``record`` was read from. If there is none, the draft starts with
    the ``detected`` objects.
    """

    def __init__(
        self, record: Record, original: bytes | None, frame: Frame, detected: Mapping[int, Labelled]
    ) -> None:
        self.record, self.frame, self.original = record.on(frame), frame, original
        boxes = map(tuple, frame.boxes_to_model(self.record.boxes).tolist())
        self.stored = dict(zip(record.ids, map(Labelled, record.names, boxes), strict=True))
        self.opened = dict(detected) if original is None else self.stored
        self._on_disk, self._sequence = original, 0

    def save(self, sequence: int, changes: Mapping[int, Labelled | None], keep: bool) -> bool:
        """Write ``opened`` with these changes, in which None deletes. Says if there is a file now.

        With no changes, a file is made only to ``keep`` the detections. A save that has been
        overtaken by one later in the ``sequence`` does nothing.
        """
        path = self.record.path
        with _SAVING, locked(path.parent, path.name):
            if sequence > self._sequence:
                content = self.original
                if changes or (keep and content is None):
                    content = edited(
                        self.record, self._in_file(self.opened | dict(changes)), self.frame
                    )
                self._write(content)
                self._on_disk, self._sequence = content, sequence
            return self._on_disk is not None

    def _write(self, content: bytes | None) -> None:
        path = self.record.path.resolve()  # a link stays a link
        self._check_unchanged()
        if content == self._on_disk:
            return
        if content is None:
            path.unlink()
            return
        if self._on_disk is not None and not os.access(path, os.W_OK):
            raise InputError(f"{path.name} is read-only")
        with replacing(path) as partial:
            partial.write_bytes(content)
            if self._on_disk is not None:
                shutil.copymode(path, partial)
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        if read_or_none(self.record.path) != self._on_disk:
            raise Changed(f"{self.record.path.name} has been changed by someone else")

    def _in_file(self, objects: dict[int, Labelled | None]) -> dict[int, dict[str, Any] | None]:
        """What differs from the file's objects, as `edited` takes it."""
        rows = dict(zip(self.record.ids, self.record.boxes, strict=True))
        return {
            key: new and self._keys(new, self.stored.get(key), rows.get(key, np.full(7, np.nan)))
            for key, new in objects.items()
            if new != self.stored.get(key)
        }

    def _keys(self, new: Labelled, old: Labelled | None, old_box: np.ndarray) -> dict[str, Any]:
        """Numbers that changed are rounded to 0.1 mm or finer, and the others stay as they were."""
        scales = np.r_[np.linalg.norm(self.frame.matrix, axis=0), self.frame.box_scales, 1]
        box = self.frame.boxes_to_file(np.array([new.box]))[0]
        same = np.abs(box - old_box) * scales < 1e-6
        box[6] = math.remainder(box[6], math.tau)
        digits = 4 + np.ceil(np.log10(scales).round(6)).astype(int)
        rounded = np.array(list(map(round, box.tolist(), digits.tolist()))) + 0.0
        values = np.where(same, old_box, rounded).tolist()
        keys = {} if old and old.label == new.label else {"label": new.label}
        parts = {"center": slice(3), "size": slice(3, 6), "yaw": 6}
        return keys | {key: values[at] for key, at in parts.items() if not same[at].all()}
