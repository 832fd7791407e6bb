"""What a `Detector` returns. Using it needs no torch."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.labels import decimals, objects_of
from sparse_cmr3d.reports.style import plural, printable
from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.scans.level import Levelled
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame
from sparse_cmr3d.structures.names import choices, find_class

MOST_PRINTED = 60  # objects
MOST_ASSIGNED = 2**24  # points at a time


class FoundObject(NamedTuple):
    """One object, with the keys of the JSON form."""

    id: int
    label: str
    center: list[float]
    size: list[float]
    yaw: float
    score: float
    storey: int
    room: int


@dataclass(frozen=True)
class Search:
    """A scan and all that was found in it, in the model's frame."""

    scan: Levelled
    found: Detections
    path: Path | None = None
    votes: Sequence[np.ndarray] = ()  # from each tile, as `assign_points` takes them

    @cached_property
    def building(self) -> Building:
        return Building(self.scan.points)

    @cached_property
    def storeys(self) -> np.ndarray:
        return self.building.storeys_of(self.found.boxes)

    @cached_property
    def rooms(self) -> np.ndarray:
        return self.building.rooms_of(self.found.boxes)

    @cached_property
    def instances(self) -> np.ndarray:
        from sparse_cmr3d.inference.instances import assign_points  # loads SciPy

        scan, frame = self.scan.scan.without_zeros(), self.scan.frame
        votes = np.concatenate(self.votes) if any(map(len, self.votes)) else None
        floors = [storey.height for storey in self.building.storeys]
        parts = np.array_split(scan.points, 1 + len(scan.points) // MOST_ASSIGNED)
        ids = [assign_points(frame.to_model(part), self.found, votes, floors) for part in parts]
        return scan.to_rows(np.concatenate(ids))


@dataclass(frozen=True, repr=False)
class Found(Detections):
    """Objects whose float64 boxes are in the scan's own frame and units, as `Frame` describes.

    An object's id is its row. The result holds on to its scan, for what is made on first use.
    """

    frame: Frame
    points: int  # the finite points read
    search: Search = field(compare=False)
    rows: np.ndarray  # (K,) which of the search's objects these are

    @classmethod
    def of(cls, search: Search) -> Self:
        found, frame = search.found, search.scan.frame
        fields = frame.boxes_to_file(found.boxes), found.objectness, found.class_scores
        return cls(*fields, found.classes, frame, search.scan.read, search, np.arange(len(found)))

    @property
    def ids(self) -> np.ndarray:
        """(K,)"""
        return np.arange(len(self))

    @property
    def storeys(self) -> np.ndarray:
        """(K,) counted from 0, the lowest."""
        return self.search.storeys[self.rows]

    @property
    def rooms(self) -> np.ndarray:
        """(K,) counted from 0 through the whole building."""
        return self.search.rooms[self.rows]

    @cached_property
    def instances(self) -> np.ndarray:
        """(N,) for each row of the input, the id of its object, or -1."""
        ids = np.full(len(self.search.found) + 1, -1, np.int32)  # the last is for -1
        ids[self.rows] = self.ids
        return ids[self.search.instances]

    @property
    def levelled(self) -> Detections:
        """The same objects in the model's frame."""
        return self.search.found.select(self.rows)

    def corners(self) -> np.ndarray:
        """(K, 8, 3) in the scan's coordinates: the bottom ring, then the top."""
        return self.frame.to_file(corners(self.frame.boxes_to_model(self.boxes)))

    def select(self, rows: Any) -> Self:
        return replace(super().select(rows), rows=self.rows[rows])

    def to_dict(self) -> dict[str, Any]:
        """The JSON form."""
        path, dropped = self.search.path, self.search.scan.dropped
        header: dict[str, Any] = {} if path is None else {"scan": str(path)}
        header |= {"points": self.points} | ({"dropped": dropped} if dropped else {})
        entries = objects_of(self, self.frame)
        places = zip(entries, self.storeys.tolist(), self.rooms.tolist(), strict=True)
        objects = [entry | {"storey": storey, "room": room} for entry, storey, room in places]
        return header | self.frame.to_dict() | {"objects": objects, "counts": self.counts()}

    def save(
        self,
        folder: str | os.PathLike,
        name: str | None = None,
        *,
        cloud: bool = False,
        labelcloud: bool = False,
    ) -> Path:
        """Write what `detect` does, and return the path of the JSON file.

        The files are named after the scan's, with a number if that would replace anything but
        an earlier, unedited result of the same scan.
        """
        from sparse_cmr3d.inference.outputs import save

        return save(self, Path(folder).expanduser(), name, cloud, labelcloud)[0]

    @overload
    def __getitem__(self, key: int) -> FoundObject: ...
    @overload
    def __getitem__(self, key: str | slice | np.ndarray | list[int]) -> Self: ...
    def __getitem__(self, key: Any) -> FoundObject | Self:
        """One object; or, as a result of their own, those of a class, a slice or a mask."""
        if isinstance(key, str):
            return self.select(self.labels == class_indices([key], self.classes)[0])
        if not isinstance(key, int | np.integer):
            return self.select(key)
        row = range(len(self))[key]
        *center, dx, dy, dz, yaw = self.boxes[row].tolist()
        label, own = self.classes[self.class_scores[row].argmax()], self.rows[row]
        place = int(self.search.storeys[own]), int(self.search.rooms[own])
        return FoundObject(row, label, center, [dx, dy, dz], yaw, float(self.scores[row]), *place)

    def __contains__(self, item: object) -> bool:
        """``"chair" in found``"""
        return len(self[item]) > 0 if isinstance(item, str) else item in list(self)

    def __iter__(self) -> Iterator[FoundObject]:
        return (self[row] for row in range(len(self)))

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {printable(name)}" for name, count in self.counts().items())
        title = f"{plural(len(self), 'object')}{': ' * bool(counts)}{counts}"
        digits = decimals(self.frame, 0.01)
        table = [["id", "class", "score", "x", "y", "z", "dx", "dy", "dz", "yaw"]]
        for row, label in enumerate(self.labels[:MOST_PRINTED]):
            *lengths, yaw = self.boxes[row]
            numbers = f"{self.scores[row]:.2f}", *(f"{n:z.{digits}f}" for n in lengths)
            table.append([str(row), printable(self.classes[label]), *numbers, f"{yaw:z.2f}"])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        line = "  ".join(f"{{:{'<' if i == 1 else '>'}{width}}}" for i, width in enumerate(widths))
        lines = [line.format(*cells) for cells in table] if len(self) else []
        more = [f"and {len(self) - MOST_PRINTED:,} more"] * (len(self) > MOST_PRINTED)
        return "\n".join([title, *lines, *more])


def class_indices(names: str | Sequence[str], classes: Sequence[str]) -> list[int]:
    """Where each name is among the classes."""
    indices = []
    for name in [names] if isinstance(names, str) else map(str, names):
        if (index := find_class(name, classes)) is None:
            raise InputError(f"the model has no class {name!r}; {choices(name, classes)}")
        indices.append(index)
    return indices
