"""Pointcept's ScanNet: a folder of arrays for each scan or, from older versions, a .pth file."""

from functools import partial
from pathlib import Path
from pickle import UnpicklingError

import numpy as np

from sparse_cmr3d.data.cache import Arrays, cached
from sparse_cmr3d.data.layouts.base import align, box_instances, squareness
from sparse_cmr3d.data.layouts.scannet import NYU40_IDS, read_alignment
from sparse_cmr3d.data.reading import finite, open_array, reading
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.pickles import read_pickle

# The arrays' names in a folder, and in a .pth file.
ARRAYS = {
    "coord": "coord",
    "color": "color",
    "instance": "instance_gt",
    "segment20": "semantic_gt20",
}
WALL = 0
CLASS_IDS = range(2, 2 + len(NYU40_IDS))  # the 18 classes follow wall and floor, in order


class PointceptScan:
    """The export has no boxes, and its points are not aligned: both are derived once, and cached.

    ``info`` is ScanNet's own file with the alignment. Without it, the walls give one.
    """

    def __init__(self, path: Path, info: Path | None) -> None:
        self.name, self._path, self._info = path.stem, path, info
        annotation = self._annotation()
        self.boxes, self.labels = annotation["boxes"], annotation["labels"]

    def load(self) -> Scene:
        (points, colors, _, _), annotation = self._open(), self._annotation()
        points = finite(align(points, annotation["alignment"]), self._path)
        colors, instances = np.divide(colors, 255, dtype=np.float32), annotation["instances"]
        return Scene(self.name, points, self.boxes.copy(), self.labels.copy(), instances, colors)

    def _files(self) -> list[Path]:
        if self._path.suffix == ".pth":
            return [self._path]
        return [self._path / f"{name}.npy" for name in ARRAYS]

    def _open(self) -> list[np.ndarray]:
        if self._path.suffix == ".pth":
            with reading(self._path, UnpicklingError):
                stored = read_pickle(self._path)
                points, colors, ids, class_ids = (
                    np.asarray(stored[key]) for key in ARRAYS.values()
                )
                count = len(points)
                rows = [one.reshape(count, 3) for one in (points, colors)]
                return rows + [one.reshape(count) for one in (ids, class_ids)]
        coord, color, instance, segment = self._files()
        count = len(points := open_array(coord, None, 3))
        colors = open_array(color, count, 3)
        return [points, colors, open_array(instance, count), open_array(segment, count)]

    def _annotation(self) -> Arrays:
        return cached("pointcept-1", [*self._files(), *filter(None, [self._info])], self._derive)

    def _derive(self) -> Arrays:
        points, _, ids, class_ids = self._open()
        if len(points) == 0:
            raise InputError(f"{self._path}: holds no points")
        points = finite(points, self._path)
        alignment = (
            read_alignment(self._info) if self._info else _by_walls(points, class_ids == WALL)
        )
        return box_instances(align(points, alignment), ids, class_ids, CLASS_IDS) | {
            "alignment": alignment
        }


def find_pointcept(root: Path) -> dict[str, list[Path]]:
    """The scans in train/ and val/. ``root`` holds those, or is one of them."""
    folder = root.absolute().parent if root.name in ("train", "val") else root
    return {
        part: sorted(path.parent for path in folder.glob(f"{part}/[!.]*/coord.npy"))
        or sorted(folder.glob(f"{part}/[!.]*.pth"))
        for part in ("train", "val")
    }


def _by_walls(points: np.ndarray, is_wall: np.ndarray) -> np.ndarray:
    """(4, 4) that turns the walls onto the axes, and puts the middle of the floor at the origin."""
    walls = points[is_wall] if is_wall.any() else points
    score = partial(squareness, walls)
    yaw = max(np.radians(np.arange(-45, 45)), key=score)
    angle = -max(yaw + np.radians(np.linspace(-1, 1, 21)), key=score)
    matrix = np.eye(4)
    matrix[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    turned = align(points, matrix)
    matrix[:2, 3] = -(turned[:, :2].min(0) + turned[:, :2].max(0)) / 2
    matrix[2, 3] = -np.percentile(points[:, 2], 1)
    return matrix
