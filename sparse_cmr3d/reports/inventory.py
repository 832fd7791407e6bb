"""The objects of a building, listed one by one and counted by room and storey."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich import box
from rich.table import Table
from rich.text import Text

from sparse_cmr3d.reports.style import printable
from sparse_cmr3d.reports.tables import save_csv
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.frame import Frame

COLUMNS = ("id", "class", "score", "storey", "room")
COLUMNS_OF_BOX = ("x", "y", "z", "dx_m", "dy_m", "dz_m", "heading_deg")
TOTAL = "total"


class Inventory(NamedTuple):
    found: Detections  # in the levelled frame
    storeys: np.ndarray  # (K,)
    rooms: np.ndarray  # (K,)
    frame: Frame

    @property
    def ids(self) -> np.ndarray:
        """(K,) as in the JSON."""
        return np.arange(len(self.found))

    @property
    def names(self) -> list[str]:
        """Each object's class."""
        return [self.found.classes[label] for label in self.found.labels]

    def groups(self) -> Iterator[tuple[int | str, int | str, dict[str, int]]]:
        """Storey, room and counts: each storey's rooms and then their total; last, the whole."""
        for storey in np.unique(self.storeys).tolist():
            for room in np.unique(self.rooms[self.storeys == storey]).tolist():
                yield storey, room, self.found.select(self.rooms == room).counts()
            yield storey, TOTAL, self.found.select(self.storeys == storey).counts()
        yield TOTAL, TOTAL, self.found.counts()


def save_objects_csv(path: Path, inventory: Inventory) -> None:
    """A row for each object: its centre in the scan's own coordinates, and its size in metres."""
    found, storeys, rooms, frame = inventory
    boxes = frame.boxes_to_file(found.boxes)
    digits = max(0, 3 + int(np.ceil(np.log10(frame.box_scales.max()))))  # to a millimetre
    numbers = np.c_[
        boxes[:, :3].round(digits) + 0.0,  # no minus zero
        found.boxes[:, 3:6].astype(float).round(3),
        (np.degrees(boxes[:, 6]) % 360).round(1) % 360,
    ]
    scores = found.scores.astype(float).round(3)
    rows = zip(inventory.ids, inventory.names, scores, storeys, rooms, *numbers.T, strict=True)
    save_csv(path, [COLUMNS + COLUMNS_OF_BOX, *rows])


def save_rooms_csv(path: Path, inventory: Inventory) -> None:
    """A row for each room that holds an object, with totals; a column for each class found."""
    names = list(inventory.found.counts())
    rows = (
        [storey, room, *(counts.get(name, 0) for name in names), sum(counts.values())]
        for storey, room, counts in inventory.groups()
    )
    save_csv(path, [["storey", "room", *names, TOTAL], *rows])


def rooms_table(title: str, inventory: Inventory) -> Table:
    """`save_rooms_csv` for the terminal, where a column for each class would not fit."""
    table = Table(title=Text(printable(title), "bold"), title_justify="left", box=box.SIMPLE)
    for heading in "storey", "room", "objects":
        table.add_column(heading, justify="right")
    table.add_column("by class", overflow="fold")
    one_storey = len(np.unique(inventory.storeys)) == 1
    for storey, room, counts in inventory.groups():
        if one_storey and room == TOTAL != storey:
            continue
        listed = Text(", ".join(f"{count:,} {printable(name)}" for name, count in counts.items()))
        cells = str(storey), "" if storey == TOTAL else str(room), f"{sum(counts.values()):,}"
        table.add_row(*cells, listed, style="bold" * (room == TOTAL), end_section=room == TOTAL)
    return table
