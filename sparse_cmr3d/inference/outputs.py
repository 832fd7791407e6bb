"""What `detect` writes, and where: it replaces nothing but its own output for the same scan."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.inference.found import Found
from sparse_cmr3d.io import labelcloud
from sparse_cmr3d.io.labels import write_json
from sparse_cmr3d.io.read import INVENTORY, READERS, is_output
from sparse_cmr3d.reports.style import class_hex_colors
from sparse_cmr3d.reports.tables import is_outdated_by, save_counts_csv
from sparse_cmr3d.runtime.files import Taken, check_free, is_own, locked, writing

LONGEST_STEM = 240  # bytes, of the 255 that a name may have
ALWAYS = ".json", ".boxes.png", ".boxes.html", ".boxes.ply"
CLOUD, PLAN = ".labelled.ply", ".storey{}.png"
LABELCLOUD = "labelcloud"  # a folder, since it wants its files named exactly as their scans


class Place(NamedTuple):
    """Where one scan's files go."""

    scan: Path | None
    folder: Path
    name: str
    owner: str
    number: int = 1

    @property
    def stem(self) -> str:
        name, suffix = self.name, f"-{self.number}" * (self.number > 1)
        while len(os.fsencode(name + suffix)) > LONGEST_STEM:
            name = name[:-1]
        return name + suffix

    def file(self, ending: str) -> Path:
        return self.folder / f"{self.stem}{ending}"

    @property
    def beside(self) -> bool:
        return self.scan is not None and self.scan.parent.resolve() == self.folder.resolve()

    def check(self) -> None:
        check_free([self.file(ending) for ending in ALWAYS], self.owner)
        # Beside its scan it is a label file, which may have been checked and needed no edit.
        is_label = self.scan is not None and self.stem == self.scan.stem and self.beside
        if is_label and self.file(".json").exists():
            raise Taken(f"{self.file('.json')} holds the scan's labels")


class Planner:
    """Names each scan's files after it, with a number if that name is taken.

    Names are compared without case, as some file systems do. A JSON file named after another scan
    would pass for its labels, so such names are not free either.
    """

    def __init__(self, scans: Sequence[tuple[Path, Path]] = ()) -> None:
        """``scans`` are the (scan, folder) pairs that will be asked for."""
        self.wanted = {(folder, scan.stem.casefold()) for scan, folder in scans}
        self.given: set[tuple[Path, str]] = set()
        self.residents: dict[Path, set[str]] = {}

    def place(self, scan: Path, folder: Path) -> Place:
        return next(self.places(_first_choice(scan, folder)))

    def places(self, first: Place) -> Iterator[Place]:
        """The free ones, the best first."""
        for number in count(first.number):
            place = first._replace(number=number)
            name = place.folder, place.stem.casefold()
            is_scans = place.scan is not None and place.stem == place.scan.stem
            if name in self.given or (name in self.wanted and not is_scans):
                continue
            if name[1] in self._scans_in(first.folder) and not (is_scans and first.beside):
                continue
            with suppress(Taken):
                place.check()
                self.given.add(name)
                yield place

    def _scans_in(self, folder: Path) -> set[str]:
        if folder not in self.residents:
            paths = (path for path in folder.glob("*") if path.suffix.lower() in READERS)
            self.residents[folder] = {path.stem.casefold() for path in paths if not is_output(path)}
        return self.residents[folder]


def _first_choice(scan: Path, folder: Path) -> Place:
    place = Place(scan, folder, scan.stem, "")
    return place._replace(owner=f"detect {scan.name if place.beside else scan.resolve()}")


def save(found: Found, folder: Path, name: str | None, cloud: bool, labelcloud: bool) -> list[Path]:
    """Write one result. The JSON file is the first of those returned."""
    if name is not None and (not name or Path(name).name != name):
        raise InputError(f"name is the stem of the files' names, not {name!r}")
    if found.search.path is None:
        digest = hashlib.sha256(found.search.scan.scan.points.data).hexdigest()
        first = Place(None, folder, "scan", f"detect {digest}")
    else:
        first = _first_choice(found.search.path, folder)
    place = next(Planner().places(first._replace(name=name or first.name)))
    return save_at(found, place, cloud, labelcloud)


def save_at(found: Found, place: Place, cloud: bool, labelcloud: bool) -> list[Path]:
    """Write at this place or, if another run has taken it meanwhile, at the next that is free."""
    others = Planner().places(place._replace(number=place.number + 1))
    while True:
        writers = _writers(found, place) | _inventory_writers(found, place)
        if cloud or is_own(place.file(CLOUD), place.owner):  # an earlier run's has other ids
            writers |= _cloud_writer(found, place)
        if labelcloud:
            writers |= _labelcloud_writer(found, place)
        with suppress(Taken), writing(list(writers), place.owner):
            place.check()
            for path, write in writers.items():
                write(path)
            for path in _inventory_files(place):
                if path not in writers and is_own(path, place.owner):
                    path.unlink()
            return list(writers)
        place = next(others)


def _inventory_files(place: Place) -> list[Path]:
    """Those that an earlier run may have left, if it found other rooms or storeys."""
    plans = (place.file(PLAN.format(storey)) for storey in count())
    return [*map(place.file, INVENTORY), *takewhile(Path.exists, plans)]


Writers = dict[Path, Callable[[Path], object]]


def _title(place: Place) -> str:
    return place.stem if place.scan is None else place.scan.name


def _writers(found: Found, place: Place) -> Writers:
    from sparse_cmr3d.reports.cloud import finer
    from sparse_cmr3d.reports.page import save_page
    from sparse_cmr3d.reports.picture import save_picture
    from sparse_cmr3d.reports.wireframe import save_boxes_ply

    content, scan, levelled = found.to_dict(), found.search.scan, found.levelled
    if place.scan is not None:
        content["scan"] = place.scan.name if place.beside else str(place.scan.resolve())
    floors = [storey.height for storey in found.search.building.storeys]
    points, colors = finer(scan)
    title, storeys, rooms = _title(place), found.storeys, found.rooms

    def picture(path: Path) -> None:
        """Of the lowest storey."""
        rows = points[:, 2] < (floors[1] - 0.3 if len(floors) > 1 else np.inf)
        name = title + ", storey 0" * (len(floors) > 1)
        own = None if colors is None else colors[rows]
        save_picture(path, points[rows], levelled.select(storeys == 0), name, own)

    writers = (
        lambda path: write_json(path, content),
        picture,
        lambda path: save_page(
            path, points, levelled, title, colors, floors=floors, storeys=storeys, rooms=rooms
        ),
        lambda path: save_boxes_ply(path, found.corners(), levelled),
    )
    return dict(zip(map(place.file, ALWAYS), writers, strict=True))


def _inventory_writers(found: Found, place: Place) -> Writers:
    building = found.search.building
    if building.room_count <= 1:
        return {}
    from sparse_cmr3d.reports.glb import save_glb
    from sparse_cmr3d.reports.inventory import Inventory, save_objects_csv, save_rooms_csv
    from sparse_cmr3d.reports.plan import save_plan

    inventory = Inventory(found.levelled, found.storeys, found.rooms, found.frame)
    savers: dict[str, Callable[..., None]] = dict(
        zip(INVENTORY, (save_objects_csv, save_rooms_csv, save_glb), strict=True)
    )
    for storey in range(len(building.storeys)):
        plan = partial(save_plan, building=building, storey=storey, title=_title(place))
        savers[PLAN.format(storey)] = plan
    return {place.file(end): partial(saver, inventory=inventory) for end, saver in savers.items()}


def _cloud_writer(found: Found, place: Place) -> Writers:
    from sparse_cmr3d.reports.labelled import save_labelled_ply

    scan = found.search.scan.scan
    instances = found.instances if scan.kept is None else found.instances[scan.kept]
    write = partial(save_labelled_ply, scan=scan, instances=instances, found=found)
    return {place.file(CLOUD): write}


def _labelcloud_writer(found: Found, place: Place) -> Writers:
    def write(path: Path) -> None:
        scan = place.scan.resolve() if place.scan else Path(place.stem)
        write_json(path, labelcloud.from_ours(found.to_dict(), found.frame, scan))
        if not (settings := path.with_name(labelcloud.SETTINGS)).exists():
            colors = dict(zip(found.classes, class_hex_colors(len(found.classes)), strict=True))
            write_json(settings, labelcloud.settings(colors))

    return {place.folder / LABELCLOUD / f"{place.stem}.json": write}


def save_counts(folder: Path, counts: dict[str, dict[str, int]], classes: Sequence[str]) -> Path:
    """Write each scan's counts as counts.csv, with a number if that would lose anything."""
    owner = f"detect in {Path.cwd()}"  # the table names its scans as they were typed
    for number in count(1):
        path = Place(None, folder, "counts", owner, number).file(".csv")
        with suppress(Taken), locked(folder, path.name):
            check_free([path], owner)
            if not path.exists() or is_outdated_by(path, counts, classes):
                with writing([path], owner):
                    save_counts_csv(path, counts, classes)
                break
    return path
