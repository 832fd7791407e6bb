"""SUN RGB-D as exported by VoteNet or mmdetection3d: single depth frames with oriented boxes."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from sparse_cmr3d.data.classes import SUNRGBD_CLASSES
from sparse_cmr3d.data.layouts.base import StoredScenes, squareness
from sparse_cmr3d.data.layouts.mmdet3d import BinaryScan, find_infos, open_scans, split_infos
from sparse_cmr3d.data.reading import (
    class_indices,
    existing_folder,
    finite,
    open_array,
    parts_of,
    reading,
)
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.errors import InputError

POINTS = "_pc.npz"
FRAMES = f"[!.]*{POINTS}"
CLASS_IDS = range(len(SUNRGBD_CLASSES))


class SunRGBD(StoredScenes):
    """The frames of a split under ``root``. Their files are checked at once."""

    classes = SUNRGBD_CLASSES
    oriented = True

    def __init__(self, root: str | Path, split: str) -> None:
        root = existing_folder(root)
        if pickles := find_infos(root, "sunrgbd"):
            places = split_infos(pickles, split)
            self._scans = [frame for path in places for frame in _open_infos(path)]
        else:
            places = [_split_folder(root, part) for part in parts_of(split)]
            self._scans = [ExportedFrame(path) for at in places for path in sorted(at.glob(FRAMES))]
        where = " and ".join(map(str, places))
        self.description = f"SUN RGB-D {split}, {len(self):,} frames, in {where}"


class ExportedFrame:
    """In VoteNet's export."""

    def __init__(self, path: Path) -> None:
        self.name, self._path = path.name.removesuffix(POINTS), path
        self.boxes, self.labels = _read_boxes(path.with_name(f"{self.name}_bbox.npy"))
        # An archive's directory is at its end, so a truncated one does not open.
        with reading(path), ZipFile(path) as archive:
            archive.getinfo("pc.npy")

    def load(self) -> Scene:
        with reading(self._path), np.load(self._path) as archive:
            cloud = archive["pc"]
        if cloud.shape[1:] != (6,) or len(cloud) == 0:
            raise InputError(f"{self._path}: expected N x 6 values, found shape {cloud.shape}")
        points, colors = finite(cloud[:, :3], self._path), finite(cloud[:, 3:], self._path)
        return Scene(self.name, points, self.boxes.copy(), self.labels.copy(), colors=colors)


def _open_infos(path: Path) -> list[BinaryScan]:
    """mmdetection3d's yaw was clockwise until 1.0, and its pickle does not say which it holds.

    The points do: furniture stands square to its own sides, and mostly to the walls.
    """
    frames = open_scans([path], CLASS_IDS, white=1)
    if frames[0].info.is_old:
        boxed = [frame for frame in frames if len(frame.boxes)]
        scenes = (frame.load() for frame in boxed[:: 1 + len(boxed) // 60])
        if sum(_gain_if_mirrored(scene.points, box) for scene in scenes for box in scene.boxes) > 0:
            for frame in frames:
                frame.boxes[:, 6] *= -1
    return frames


def _gain_if_mirrored(points: np.ndarray, box: np.ndarray) -> float:
    return np.log(squareness(points, -box[6]) / squareness(points, box[6]))


def _split_folder(root: Path, part: str) -> Path:
    """The export's folder for one split. ``root`` holds it, or is one of the export's folders."""
    export, _, ending = root.resolve().name.rpartition("_")
    if ending in ("train", "val") and any(root.glob(FRAMES)):
        candidates = [root.resolve().with_name(f"{export}_{part}")]
    else:
        candidates = sorted(root.glob(f"*_{part}"))
    folders = [folder for folder in candidates if any(folder.glob(FRAMES))]
    if not folders:
        raise InputError(
            f"{root}: no SUN RGB-D {part} split (looked for *_{part}/<id>{POINTS} "
            f"and sunrgbd_infos_{part}.pkl)"
        )
    if len(folders) > 1:
        # The labels come in two versions, whose scores differ.
        names = ", ".join(folder.name for folder in folders)
        raise InputError(f"{root}: holds several exports ({names}): set data.root to one of them")
    return folders[0]


def _read_boxes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = finite(open_array(path, None, 8), path)
    # The export holds half sizes, and turns clockwise.
    boxes = rows[:, :7] * np.array([1, 1, 1, 2, 2, 2, -1], np.float32)
    return boxes, class_indices(rows[:, 7], CLASS_IDS, path)
