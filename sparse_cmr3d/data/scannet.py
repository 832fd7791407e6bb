"""ScanNet v2: as downloaded, or as exported by VoteNet or mmdetection3d."""

from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.reading import existing_folder, parts_of, reading
from sparse_cmr3d.data.scannet_layouts import MESH, VERTICES, DownloadedScan, ExportedScan
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.errors import InputError

LABEL_TABLE = "scannetv2-labels.combined.tsv"


class ScanNet(Scenes):
    """The scans of a split that are present under ``root``. Their files are checked at once."""

    classes = SCANNET_CLASSES
    oriented = False

    def __init__(self, root: str | Path, split: str) -> None:
        root = existing_folder(root)
        exported = _find(root, VERTICES, ("", "*/"))
        downloaded = _find(root, MESH, ("", "*/", "scans/*/"))
        present = exported.keys() | downloaded.keys()
        if not present:
            raise InputError(
                f"{root}: no ScanNet scans here "
                f"(looked for <id>{VERTICES} and scans/<id>/<id>{MESH})"
            )
        listed = _listed(root, split, present)
        names = sorted(listed & present)
        if not names:
            raise InputError(
                f"{root}: the {split} split is empty: it lists none of the {len(present):,} scans "
                "here (split= and data.val_split= choose among train, val and all)"
            )

        console = Console(stderr=True)
        self._scans = [
            ExportedScan(exported[name], name)
            if name in exported
            else DownloadedScan(downloaded[name], name, _meta_file(root, LABEL_TABLE))
            for name in track(
                names,
                "Reading ScanNet's labels",
                console=console,
                transient=True,
                disable=not console.is_terminal,
            )
        ]
        share = "" if len(names) == len(listed) else f"{len(names):,} of the split's "
        self.description = f"ScanNet v2 {split}, {share}{len(listed):,} scans, in {root}"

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


def _find(root: Path, suffix: str, depths: tuple[str, ...]) -> dict[str, Path]:
    """Each scan's folder by its name. Of two copies, the one nearer to ``root`` is used."""
    folders: dict[str, Path] = {}
    for depth in depths:
        for path in sorted(root.glob(f"{depth}[!.]*{suffix}")):
            folders.setdefault(path.name.removesuffix(suffix), path.parent)
    return folders


def _meta_file(root: Path, name: str) -> Path:
    # The two parents differ where the root is a link.
    for folder in (root, root.absolute().parent, root.resolve().parent):
        for path in (folder / name, folder / "meta_data" / name):
            if path.is_file():
                return path
    raise InputError(f"{root}: {name} is missing: put it here, or in meta_data/ here or beside it")


def _listed(root: Path, split: str, present: set[str]) -> set[str]:
    """The names in a split. Without the split lists, ``all`` is whatever is present."""
    parts, names = parts_of(split), set()
    try:
        lists = [_meta_file(root, f"scannetv2_{part}.txt") for part in parts]
    except InputError:
        if split == "all":
            return present
        raise
    for path in lists:
        with reading(path):
            names.update(path.read_text("utf-8-sig").split())
    return names
