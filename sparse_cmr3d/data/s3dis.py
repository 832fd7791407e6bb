"""S3DIS, as exported by mmdetection3d."""

from pathlib import Path

from sparse_cmr3d.data.layouts.base import StoredScenes
from sparse_cmr3d.data.layouts.mmdet3d import find_infos, open_scans
from sparse_cmr3d.data.reading import existing_folder, parts_of
from sparse_cmr3d.errors import InputError

CLASS_IDS = {"table": 7, "chair": 8, "sofa": 9, "bookcase": 10, "board": 11}  # in the masks
AREAS = range(1, 7)


class S3DIS(StoredScenes):
    """The rooms of one area are ``val``, and those of the other five ``train``."""

    classes = tuple(CLASS_IDS)
    oriented = False

    def __init__(self, root: str | Path, split: str, val_area: int = 5) -> None:
        root, parts = existing_folder(root), parts_of(split)
        if val_area not in AREAS:
            raise InputError(f"data.val_area is from 1 to 6, not {val_area!r}")
        pickles = find_infos(root, "s3dis")
        if not pickles:
            raise InputError(f"{root}: no S3DIS rooms here (looked for s3dis_infos_Area_<n>.pkl)")
        areas = [f"Area_{n}" for n in AREAS if ("val" if n == val_area else "train") in parts]
        wanted = [path for path in pickles if "Area" not in path.stem or path.stem[-6:] in areas]
        scans = open_scans(wanted, tuple(CLASS_IDS.values()), white=255)
        self._scans = [scan for scan in scans if scan.name[:6] in areas]
        if not self._scans:
            raise InputError(
                f"{root}: the {split} split is empty: there is no room of {', '.join(areas)} "
                "(data.val_area= chooses the area for val)"
            )
        present = ", ".join(sorted({scan.name[5] for scan in self._scans}))
        self.description = f"S3DIS {split}, {len(self):,} rooms of area {present}, in {root}"
