"""From what a user gives to tiles for the network. On the host, it needs no torch."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.arrays import as_array
from sparse_cmr3d.io.depth import DepthImage
from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.scans.level import Levelled, prepare
from sparse_cmr3d.scans.tiles import HEIGHT, Tile, cut
from sparse_cmr3d.structures.frame import UNITS, Units
from sparse_cmr3d.structures.scan import Scan, naming

Source: TypeAlias = str | os.PathLike | DepthImage | ArrayLike
Progress: TypeAlias = Callable[[float], object]

AHEAD = 2**28  # bytes of input in hand at once: a larger scan is read alone


class Prepared(NamedTuple):
    name: str  # for messages
    path: Path | None
    scan: Levelled
    tiles: list[Tile]
    voxel: float | None = None  # if the points are the means of voxels, their size


@dataclass(frozen=True)
class Reader:
    voxel: float | None  # the model's
    up: str | None = None
    units: Units | None = None
    columns: int | None = None  # of a raw .bin file
    height: float = HEIGHT  # metres above a floor that are searched
    device: str | None = field(default=None, compare=False)  # a GPU that levels the points

    @classmethod
    def of(cls, description: dict[str, Any], *flags: Any) -> Self:
        """For the model of this description, or header. ``flags`` are up, units and columns."""
        tallest = max(size[2] for size in description["architecture"]["mean_sizes"])
        reader = cls(description["preprocess"].get("voxel"), *flags)
        return replace(reader, height=max(HEIGHT, 1.5 * tallest))

    def cut(self, scan: Levelled) -> list[Tile]:
        return cut(scan.points, self.voxel, self.height)

    def __call__(
        self, source: Source, place: int | None = None, progress: Progress | None = None
    ) -> Prepared:
        """``place`` is the source's in a list. ``progress`` is told shares that sum to 1."""
        path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
        if path is None:
            name = str(source) if isinstance(source, DepthImage) else "the array"
            name += "" if place is None else f" at index {place}"
        else:
            name = str(source)
        try:
            scan = None if path is None else read_scan(path, self.columns)
            with naming(name):
                scan = scan or _scan_of(source, self.units)
                levelled = prepare(scan, self.up, self.units, self.voxel, progress, self.device)
            return Prepared(name, path, levelled, self.cut(levelled), self.voxel)
        except MemoryError:
            raise InputError(f"{name}: out of memory") from None

    def ahead(
        self, sources: Iterable[Source], threads: int, progress: Progress | None = None
    ) -> Iterator[Future[Prepared]]:
        """Each source's result in turn, while the next ones are read."""
        waiting: deque[tuple[Future[Prepared], int]] = deque()
        pool = ThreadPoolExecutor(threads)
        try:
            for place, source in enumerate(sources):
                size = size_of(source)
                while waiting and (
                    len(waiting) > 2 * threads or size + sum(n for _, n in waiting) > AHEAD
                ):
                    yield waiting.popleft()[0]
                # A generator may fill one buffer again and again.
                own = source.copy() if isinstance(source, np.ndarray) and size < AHEAD else source
                waiting.append((pool.submit(self, own, place, progress), size))
            while waiting:
                yield waiting.popleft()[0]
        finally:
            pool.shutdown(cancel_futures=True)


def is_many(scans: object) -> bool:
    """Whether this is a list, or the like, of scans, and not one scan's rows."""
    if isinstance(scans, list | tuple) and scans:
        return _is_scan(scans[0])
    return isinstance(scans, Iterable) and not (isinstance(scans, str) or hasattr(scans, "shape"))


def _is_scan(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return len(item) > 0 and np.ndim(item[0]) > 0
    if isinstance(item, np.ndarray) and item.dtype.names:
        return True
    return isinstance(item, str | os.PathLike | DepthImage) or getattr(item, "ndim", 0) > 1


def size_of(source: Source) -> int:
    """In bytes, roughly."""
    if isinstance(source, str | os.PathLike):
        with suppress(OSError):  # reading it will say what is wrong
            return Path(source).expanduser().stat().st_size
    return getattr(source, "nbytes", 0)


def _scan_of(source: Any, units: Units | None) -> Scan:
    if not isinstance(source, DepthImage):
        return Scan.from_array(as_array(source))
    if units in UNITS.keys() - {"m"}:
        raise InputError(f"its points are in metres: give units={units!r} to DepthImage instead")
    return source.to_scan()
