"""SUN RGB-D as exported by VoteNet: single depth frames with oriented boxes."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from sparse_cmr3d.data.classes import SUNRGBD_CLASSES
from sparse_cmr3d.data.reading import (
    class_indices,
    existing_folder,
    finite,
    open_array,
    parts_of,
    reading,
)
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.errors import InputError

POINTS = "_pc.npz"
FRAMES = f"[!.]*{POINTS}"


class SunRGBD(Scenes):
    """The frames in the ``*_train`` and ``*_val`` folders of ``root``, checked at once."""

    classes = SUNRGBD_CLASSES
    oriented = True

    def __init__(self, root: str | Path, split: str) -> None:
        root = existing_folder(root)
        folders = [_split_folder(root, part) for part in parts_of(split)]
        self._files = [path for folder in folders for path in sorted(folder.glob(FRAMES))]
        self._objects = [
            _read_boxes(path.with_name(f"{self.name(index)}_bbox.npy"))
            for index, path in enumerate(self._files)
        ]
        for path in self._files:
            # An archive's directory is at its end, so a truncated one does not open.
            with reading(path), ZipFile(path) as archive:
                archive.getinfo("pc.npy")
        places = " and ".join(map(str, folders))
        self.description = f"SUN RGB-D {split}, {len(self):,} frames, in {places}"

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> Scene:
        path = self._files[index]
        with reading(path), np.load(path) as archive:
            cloud = archive["pc"]
        if cloud.shape[1:] != (6,) or len(cloud) == 0:
            raise InputError(f"{path}: expected N x 6 values, found shape {cloud.shape}")
        points, colors = finite(cloud[:, :3], path), finite(cloud[:, 3:], path)
        return Scene(self.name(index), points, *self.objects(index), colors=colors)

    def objects(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        boxes, labels = self._objects[index]
        return boxes.copy(), labels.copy()

    def name(self, index: int) -> str:
        return self._files[index].name.removesuffix(POINTS)

    def frame(self, index: int) -> None:
        return None


def _split_folder(root: Path, part: str) -> Path:
    """The export's folder for one split. ``root`` holds it, or is one of the export's folders."""
    export, _, ending = root.resolve().name.rpartition("_")
    if ending in ("train", "val") and any(root.glob(FRAMES)):
        candidates = [root.resolve().with_name(f"{export}_{part}")]
    else:
        candidates = sorted(root.glob(f"*_{part}"))
    folders = [folder for folder in candidates if any(folder.glob(FRAMES))]
    if not folders:
        raise InputError(f"{root}: no SUN RGB-D {part} split (looked for *_{part}/<id>{POINTS})")
    if len(folders) > 1:
        # The labels come in two versions, whose scores differ.
        names = ", ".join(folder.name for folder in folders)
        raise InputError(f"{root}: holds several exports ({names}): set data.root to one of them")
    return folders[0]


def _read_boxes(path: Path) -> tuple[np.ndarray, np.ndarray]:
    rows = finite(open_array(path, None, 8), path)
    # The export holds half sizes, and turns clockwise.
    boxes = rows[:, :7] * np.array([1, 1, 1, 2, 2, 2, -1], np.float32)
    return boxes, class_indices(rows[:, 7], range(len(SUNRGBD_CLASSES)), path)
