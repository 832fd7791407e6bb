"""The scans under review: reading them, detecting in them, and the drafts of their labels."""

import secrets
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from os.path import commonpath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.detector import Detector
from sparse_cmr3d.inference.reading import Reader
from sparse_cmr3d.io.labels import Record, new_record, read_record
from sparse_cmr3d.reports.page import describe_scene
from sparse_cmr3d.reports.style import printable
from sparse_cmr3d.review.draft import Draft, Labelled, read_or_none
from sparse_cmr3d.review.fit import fit_at, fit_within
from sparse_cmr3d.scans.level import prepare
from sparse_cmr3d.scans.storeys import Storey, find_storeys
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame, Units
from sparse_cmr3d.structures.names import spelling

MAX_POINTS = 2_000_000  # sent to the browser
LOWEST_THRESHOLD = 0.05


class Loaded(NamedTuple):
    """A scan, and all that the model so much as suspects in it, in the levelled frame."""

    points: np.ndarray
    colors: np.ndarray | None
    frame: Frame
    storeys: list[Storey]
    found: Detections


class Session:
    """``up`` and ``units`` are for the scans whose labels do not give them."""

    def __init__(
        self,
        scans: Sequence[Path],
        detector: Detector,
        threshold: float | None = None,
        up: str | None = None,
        units: Units | None = None,
        columns: int | None = None,
    ) -> None:
        self.scans, self.detector = list(scans), detector
        self.up, self.units, self.columns = up, units, columns
        self.threshold = detector.model.threshold if threshold is None else threshold
        self.lowest = min(LOWEST_THRESHOLD, self.threshold)
        self.drafts: dict[str, tuple[int, Draft]] = {}
        self._sharing = Counter(map(label_path, scans))
        # The labels' spelling of a class wins over the model's.
        self._classes = {spelling(name): name for name in detector.classes}
        for path in self._sharing:
            with suppress(InputError):  # it is reported when its scan is opened
                self._classes |= {spelling(name): name for name in read_record(path).names}
        self._worker = ThreadPoolExecutor(1)
        self._loading = lru_cache(3)(self._start_loading)

    def listing(self) -> list[dict[str, Any]]:
        root = commonpath([scan.absolute().parent for scan in self.scans])
        return [
            {
                "name": printable(scan.absolute().relative_to(root).as_posix()),
                "labelled": label_path(scan).exists(),
            }
            for scan in self.scans
        ]

    def open(self, index: int) -> dict[str, Any]:
        """What the page shows of a scan, and the key of a new draft of its labels."""
        path = label_path(self.scans[index])
        if self._sharing[path] > 1:
            names = " and ".join(scan.name for scan in self.scans if label_path(scan) == path)
            raise InputError(f"{names} would share {path.name}: move or rename one")
        original = read_or_none(path)
        record = None if original is None else read_record(path)
        scan = self._load(index, record)
        if record:
            self.learn(record.names)

        found, detected, suggestions = scan.found, {}, []
        for label, box, score in zip(
            found.labels, found.boxes.tolist(), found.objectness.tolist(), strict=True
        ):
            name = self._classes[spelling(found.classes[label])]
            suggestions.append({"label": name, "box": box, "score": score})
        if record:
            scores = dict(zip(record.ids, record.scores, strict=True))
        else:
            sure = [entry for entry in suggestions if entry["score"] > self.threshold]
            detected = {key: Labelled(e["label"], tuple(e["box"])) for key, e in enumerate(sure)}
            scores = {key: entry["score"] for key, entry in enumerate(sure)}
        draft = Draft(record or new_record(path, scan.frame), original, scan.frame, detected)
        self.drafts[key := secrets.token_hex(8)] = index, draft

        floors, classes = [storey.height for storey in scan.storeys], list(self._classes.values())
        scene = describe_scene(scan.points, scan.colors, floors, classes, MAX_POINTS)
        self._read_ahead(index + 1)
        return scene | {
            "draft": key,
            "file": printable(path.name),
            "labelled": record is not None,
            "frame": str(scan.frame),
            "objects": [
                # JavaScript would round an id of 64 bits.
                {"id": own if abs(own) < 1e15 else str(own), **each._asdict(), "score": scores[own]}
                for own, each in draft.opened.items()
            ],
            "suggestions": suggestions,
            "known": [self._classes[spelling(name)] for name in self.detector.classes],
            "threshold": self.threshold,
            "lowest": self.lowest,
        }

    def learn(self, names: Sequence[str]) -> None:
        """Offer these classes in the other scans too."""
        for name in names:
            self._classes.setdefault(spelling(name), name)

    def fit(
        self, key: str, spots: np.ndarray, storey: int, taken: np.ndarray, hint: np.ndarray | None
    ) -> np.ndarray:
        """A box for the object at one (3,) spot, or between two. The rest is as for `fit_at`."""
        index, draft = self.drafts[key]
        scan = self._load(index, None if draft.original is None else draft.record)
        if scan.frame != draft.frame:
            raise InputError(f"{self.scans[index].name} has changed: reload the page")
        level = scan.storeys[min(storey, len(scan.storeys) - 1)]
        floor = float(np.nan_to_num(level.floor_under(spots[:1])[0], nan=level.height))
        if len(spots) == 1:
            return fit_at(scan.points, spots[0], floor, taken, hint)
        return fit_within(scan.points, spots, floor, taken)

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _load(self, index: int, record: Record | None) -> Loaded:
        try:
            return self._future(index, record).result()
        except Exception:
            self._loading.cache_clear()  # so that the next try is a new one
            raise

    def _read_ahead(self, index: int) -> None:
        with suppress(IndexError, InputError, OSError):
            path = label_path(self.scans[index])
            self._future(index, read_record(path) if path.exists() else None)

    def _future(self, index: int, record: Record | None) -> Future[Loaded]:
        up, units = (record and record.up) or self.up, (record and record.units) or self.units
        return self._loading(self.scans[index], self.scans[index].stat().st_ctime_ns, up, units)

    def _start_loading(
        self, path: Path, changed: int, up: str | None, units: Units | None
    ) -> Future[Loaded]:
        """``changed`` keeps a rewritten file from being served from memory."""

        def load() -> Loaded:
            scan = Reader(self.detector.voxel, up, units, self.columns)(path).scan
            found, storeys = self.detector.search(scan, self.lowest), find_storeys(scan.points)
            if self.detector.voxel:  # which is too coarse to look at
                scan = prepare(scan.scan, up, units)
            return Loaded(scan.points, scan.colors, scan.frame, storeys, found)

        return self._worker.submit(load)


def label_path(scan: Path) -> Path:
    return scan.with_suffix(".json")
