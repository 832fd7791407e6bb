"""What the layouts share: a scan's boxes are read at once, and its points on demand."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from rich.console import Console
from rich.progress import track

from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.structures.boxes import MARGIN, fit_boxes, turned

Item = TypeVar("Item")


class StoredScan(Protocol):
    name: str
    boxes: np.ndarray
    labels: np.ndarray

    def load(self) -> Scene: ...


class StoredScenes(Scenes):
    _scans: Sequence[StoredScan]

    def __len__(self) -> int:
        return len(self._scans)

    def __getitem__(self, index: int) -> Scene:
        return self._scans[index].load()

    def objects(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self._scans[index].boxes.copy(), self._scans[index].labels.copy()

    def name(self, index: int) -> str:
        return self._scans[index].name

    def frame(self, index: int) -> None:
        return None


def with_progress(items: Sequence[Item]) -> Iterable[Item]:
    console = Console(stderr=True)
    return track(
        items, "Reading labels", console=console, transient=True, disable=not console.is_terminal
    )


def align(points: np.ndarray, matrix: np.ndarray | None) -> np.ndarray:
    return points if matrix is None else points @ matrix[:3, :3].T + matrix[:3, 3]


def box_instances(
    points: np.ndarray, ids: np.ndarray, class_ids: np.ndarray, known: Sequence[int]
) -> dict[str, np.ndarray]:
    """The upright box of each instance of a known class, from (N,) instance and class ids.

    Returns the ``boxes``, their ``labels``, which index ``known``, and each point's ``instances``.
    """
    wanted = np.isin(class_ids, known)
    _, first, owners = np.unique(ids[wanted], return_index=True, return_inverse=True)
    instances = np.full(len(points), -1, np.int32)
    instances[wanted] = owners
    boxes = fit_boxes(points, instances, np.zeros(len(first)))
    boxes[:, 3:6] -= MARGIN  # the benchmarks' boxes are the exact extents
    labels = (class_ids[wanted][first, None] == np.array(known)).argmax(1)
    return {"boxes": boxes, "labels": labels, "instances": instances}


def match_instances(
    points: np.ndarray,
    ids: np.ndarray,
    class_ids: np.ndarray,
    known: Sequence[int],
    scan: StoredScan,
) -> np.ndarray:
    """(N,) each point's box among the scan's, or -1.

    An export does not link boxes to instances, and its thinning can lose an instance. So an
    instance gets the box of its class that holds it and fits it most closely.
    """
    if len(scan.boxes) == 0:
        return np.full(len(points), -1, np.int32)
    fitted = box_instances(points, ids, class_ids, known)
    shifts = np.abs(fitted["boxes"][:, None, :3] - scan.boxes[:, :3])
    spare = (scan.boxes[:, 3:6] - fitted["boxes"][:, None, 3:6]) / 2
    holds = ((spare - shifts).min(2) > -0.05) & (fitted["labels"][:, None] == scan.labels)
    closest = np.where(holds, np.maximum(np.abs(spare), shifts).sum(2), np.inf).argmin(1)
    return np.append(np.where(holds.any(1), closest, -1), -1).astype(np.int32)[fitted["instances"]]


def squareness(points: np.ndarray, yaw: float) -> float:
    """How well upright surfaces run along and across a direction: they then fill few strips."""
    plan = turned(points[:: 1 + len(points) // 4000], np.array(-yaw))[:, :2]
    strips = [np.unique(axis // 0.05, return_counts=True)[1] for axis in plan.T]
    return float(np.square(np.concatenate(strips)).sum())
