"""mmdetection3d's final export: points/*.bin, and the pickles that list them."""

from collections.abc import Sequence
from pathlib import Path
from pickle import UnpicklingError

import numpy as np

from sparse_cmr3d.data.layouts.base import align, match_instances
from sparse_cmr3d.data.reading import class_indices, finite, parts_of, reading
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.mmdet3d import Info, read_infos


class BinaryScan:
    def __init__(self, info: Info, source: Path, class_ids: Sequence[int], white: float) -> None:
        """``class_ids`` stand for the classes in the masks, and ``white`` is a colour's top."""
        self.info, self.name = info, info.points.stem
        self._class_ids, self._white = class_ids, white
        self.boxes = finite(info.boxes, source)
        self.labels = class_indices(info.labels, range(len(class_ids)), source)
        if len(self.labels) != len(self.boxes):
            raise InputError(f"{source}: {self.name} has not one class for each box")
        self._open()

    def load(self) -> Scene:
        rows, masks = self._open()
        points = finite(align(rows[:, :3], self.info.alignment), self.info.points)
        colors = np.divide(rows[:, 3:6], self._white, dtype="f4") if rows.shape[1] >= 6 else None
        instances = (
            match_instances(points, masks[0], masks[1], self._class_ids, self) if masks else None
        )
        return Scene(self.name, points, self.boxes.copy(), self.labels.copy(), instances, colors)

    def _open(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Mapping the files checks their lengths without reading them."""
        with reading(self.info.points):
            rows = np.asarray(np.memmap(self.info.points, "<f4", "r")).reshape(
                -1, self.info.columns
            )
        masks = []
        for path in self.info.masks or ():
            with reading(path):
                masks.append(np.asarray(np.memmap(path, "<i8", "r")))
            if len(masks[-1]) != len(rows):
                raise InputError(
                    f"{path}: {len(masks[-1]):,} entries for the {len(rows):,} points of "
                    f"{self.info.points}: one of them is truncated"
                )
        return rows, masks


def find_infos(root: Path, dataset: str) -> list[Path]:
    """A dataset's pickles. ``root`` holds them, or is their points/ folder."""
    folder = root.absolute().parent if root.name == "points" else root
    return sorted(folder.glob(f"{dataset}_infos*.pkl"))


def split_infos(pickles: list[Path], split: str) -> list[Path]:
    """Those named for a split. A pickle that is named for none is ``all``."""
    stem = pickles[0].name.partition("_infos")[0] + "_infos"
    wanted = [pickles[0].with_name(f"{stem}_{part}.pkl") for part in parts_of(split)]
    found = [path for path in wanted if path in pickles]
    if not found and (whole := pickles[0].with_name(f"{stem}.pkl")) in pickles:
        if split == "all":
            return [whole]
        raise InputError(f"{wanted[0]}: no such file; split=all reads {whole.name}")
    if not found:
        raise InputError(f"{wanted[0]}: no such file")
    return found


def open_scans(pickles: list[Path], class_ids: Sequence[int], white: float) -> list[BinaryScan]:
    scans: dict[Path, BinaryScan] = {}
    for path in pickles:
        with reading(path, UnpicklingError, AttributeError):
            infos = read_infos(path, len(class_ids))
        if not infos:
            raise InputError(f"{path}: lists no scans")
        scans |= {info.points: BinaryScan(info, path, class_ids, white) for info in infos}
    return [scans[path] for path in sorted(scans)]
