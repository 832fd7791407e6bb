"""Where `detect` writes: it replaces nothing but its own earlier output for the same scan."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from sparse_cmr3d.inference.detector import Found
from sparse_cmr3d.io.labels import write_detections
from sparse_cmr3d.io.read import READERS, is_output
from sparse_cmr3d.reports.page import save_page
from sparse_cmr3d.reports.picture import save_picture
from sparse_cmr3d.reports.tables import is_outdated_by, save_counts_csv
from sparse_cmr3d.reports.wireframe import save_boxes_ply
from sparse_cmr3d.runtime.files import is_own, writing
from sparse_cmr3d.scans.level import Levelled
from sparse_cmr3d.structures.detections import Detections


class Outputs(NamedTuple):
    """The files for one scan."""

    scan: Path
    folder: Path
    stem: str

    def file(self, ending: str) -> Path:
        return self.folder / f"{self.stem}{ending}"

    @property
    def beside(self) -> bool:
        return self.scan.parent.resolve() == self.folder.resolve()

    @property
    def source(self) -> str:
        """How the JSON names its scan."""
        return self.scan.name if self.beside else str(self.scan.resolve())

    def is_free(self) -> bool:
        if self.file(".boxes.ply").exists() and not is_output(self.file(".boxes.ply")):
            return False
        if not self.file(".json").exists():
            return True
        # Beside its scan it is a label file, which may have been checked and needed no edit.
        is_label = self.beside and self.stem == self.scan.stem
        return not is_label and is_own(self.file(".json"), self.source)

    def save(self, scan: Levelled, found: Detections) -> None:
        """``found`` is in the levelled scan's frame."""
        extra = {"scan": self.source} | ({"dropped": scan.dropped} if scan.dropped else {})
        with writing([path := self.file(".json")], self.source):
            write_detections(path, found, points=scan.read, frame=scan.frame, extra=extra)
        save_boxes_ply(self.file(".boxes.ply"), Found.of(found, scan).corners(), found)
        save_picture(self.file(".boxes.png"), scan.points, found, self.scan.name, scan.colors)
        save_page(self.file(".boxes.html"), scan.points, found, self.scan.name, scan.colors)


def plan_outputs(scans: Sequence[tuple[Path, Path]]) -> list[Outputs]:
    """For each (scan, folder): files named after the scan, with a number if that name is taken."""
    # Some file systems ignore case. A JSON named after another scan would pass for its labels.
    own_names = {(folder, scan.stem.casefold()) for scan, folder in scans}
    residents = {
        (folder, path.stem.casefold())
        for folder in {folder for _, folder in scans}
        for path in folder.glob("*")
        if path.suffix.lower() in READERS and not is_output(path)
    }
    planned: dict[tuple[Path, str], Outputs] = {}
    for scan, folder in scans:
        for outputs in (Outputs(scan, folder, stem) for stem in _numbered(scan.stem)):
            name = folder, outputs.stem.casefold()
            if outputs.stem == scan.stem:
                another_scans = name in residents and not outputs.beside
            else:
                another_scans = name in residents or name in own_names
            if name not in planned and not another_scans and outputs.is_free():
                planned[name] = outputs
                break
    return list(planned.values())


def save_counts(folder: Path, counts: dict[str, dict[str, int]], classes: Sequence[str]) -> Path:
    """Write each scan's counts as counts.csv, with a number if that would lose anything."""
    paths = (folder / f"{stem}.csv" for stem in _numbered("counts"))
    path = next(p for p in paths if not p.exists() or is_outdated_by(p, counts, classes))
    save_counts_csv(path, counts, classes)
    return path


def _numbered(stem: str) -> Iterator[str]:
    yield stem
    yield from (f"{stem}-{number}" for number in count(2))
