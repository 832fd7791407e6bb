"""ScanNet v2: as downloaded, or as exported by VoteNet, mmdetection3d or Pointcept."""

from pathlib import Path

from sparse_cmr3d.data.classes import SCANNET_CLASSES
from sparse_cmr3d.data.layouts.base import StoredScenes, with_progress
from sparse_cmr3d.data.layouts.mmdet3d import find_infos, open_scans, split_infos
from sparse_cmr3d.data.layouts.pointcept import PointceptScan, find_pointcept
from sparse_cmr3d.data.layouts.scannet import (
    MESH,
    NYU40_IDS,
    VERTICES,
    DownloadedScan,
    ExportedScan,
)
from sparse_cmr3d.data.reading import existing_folder, parts_of, reading
from sparse_cmr3d.errors import InputError

LABEL_TABLE = "scannetv2-labels.combined.tsv"
SPLIT_SIZES = {"train": 1201, "val": 312}


class ScanNet(StoredScenes):
    """The scans of a split that are present under ``root``. Their files are checked at once."""

    classes = SCANNET_CLASSES
    oriented = False

    def __init__(self, root: str | Path, split: str) -> None:
        root = existing_folder(root)
        size, note = sum(SPLIT_SIZES[part] for part in parts_of(split)), ""
        exported = _find(root, VERTICES, ("", "*/"))
        downloaded = _find(root, MESH, ("", "*/", "scans/*/"))
        if not exported and (pickles := find_infos(root, "scannet")):
            self._scans = open_scans(split_infos(pickles, split), NYU40_IDS, white=255)
        elif exported or downloaded:
            size = self._open_listed(root, split, exported, downloaded)
        elif any((parts := find_pointcept(root)).values()):
            note = self._open_pointcept([p for part in parts_of(split) for p in parts[part]])
        else:
            raise InputError(
                f"{root}: no ScanNet scans here (looked for <id>{VERTICES}, scans/<id>/<id>{MESH}, "
                "scannet_infos_train.pkl and train/<id>/coord.npy)"
            )
        if not self._scans:
            raise InputError(
                f"{root}: the {split} split is empty: it lists none of the scans here "
                "(split= and data.val_split= choose among train, val and all)"
            )
        share = f"{len(self):,} of the split's {size:,}" if len(self) < size else f"{len(self):,}"
        self.description = f"ScanNet v2 {split}, {share} scans{note}, in {root}"

    def _open_listed(
        self, root: Path, split: str, exported: dict[str, Path], downloaded: dict[str, Path]
    ) -> int:
        """Returns how many scans the split lists."""
        present = exported.keys() | downloaded.keys()
        listed = _listed(root, split, present)
        self._scans = [
            ExportedScan(exported[name], name)
            if name in exported
            else DownloadedScan(downloaded[name], name, _meta_file(root, LABEL_TABLE))
            for name in with_progress(sorted(listed & present))
        ]
        return len(listed)

    def _open_pointcept(self, paths: list[Path]) -> str:
        """Returns what to say of scans whose alignment is not ScanNet's own."""
        infos = {path: _info_file(path) for path in paths}
        self._scans = [PointceptScan(path, infos[path]) for path in with_progress(paths)]
        estimated = sum(info is None for info in infos.values())
        return f" ({estimated:,} aligned by their walls, for want of <id>.txt)" * bool(estimated)


def _info_file(scan: Path) -> Path | None:
    """ScanNet's <id>.txt: with the scan, or in a scans/ folder beside or above train/ and val/."""
    name, export = f"{scan.stem}.txt", scan.parent.parent
    folders = [
        scan,
        scan.parent,
        *(top / "scans" / scan.stem for top in (export, export.absolute().parent)),
    ]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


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
