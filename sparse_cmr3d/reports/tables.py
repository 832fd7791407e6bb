"""Counts and scores, for the terminal and for spreadsheets."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparse_cmr3d.metrics import MEANS
from sparse_cmr3d.reports.style import plural, printable
from sparse_cmr3d.runtime.files import replacing


def counts_table(title: str, counts: Mapping[str, int]) -> Table:
    table = Table(
        title=_text(title, "bold"),
        title_justify="left",
        box=box.SIMPLE,
        show_footer=True,
        min_width=min(max(len(title), 24), 60),
    )
    table.add_column("class", "total", overflow="fold")
    table.add_column("count", f"{sum(counts.values()):,}", justify="right")
    for name, count in counts.items():
        table.add_row(_text(name), f"{count:,}")
    return table


def save_counts_csv(
    path: Path, counts: Mapping[str, Mapping[str, int]], classes: Sequence[str]
) -> None:
    """One row for each scan, one column for each class."""
    rows = ([scan, *(found.get(name, 0) for name in classes)] for scan, found in counts.items())
    save_csv(path, [["scan", *classes], *rows])


def save_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows((cell(v) if isinstance(v, str) else v for v in r) for r in rows)


def is_outdated_by(
    path: Path, counts: Mapping[str, Mapping[str, int]], classes: Sequence[str]
) -> bool:
    """Whether the table at ``path`` has no row or column that these counts would not renew."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file)
        header, scans = ["scan", *map(cell, classes)], set(map(cell, counts))
        return next(rows, None) == header and all(
            len(row) == len(header) and row[0] in scans for row in rows
        )


def metrics_table(metrics: Mapping[str, Any]) -> Group:
    """metrics.json to read: a row for each class, their mean, and the mean after each stage."""
    table = Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    table.add_column("class", overflow="fold")
    for key in ("objects", *MEANS):
        table.add_column(key.replace("@", "\n@").replace("-", "-\n"), justify="right", min_width=5)

    objects = 0
    for name, figures in metrics["per_class"].items():
        if figures is None:
            table.add_row(_text(name), "absent", style="dim")
        else:
            objects += figures["objects"]
            table.add_row(
                _text(name), f"{figures['objects']:,}", *format_figures(figures, list(MEANS))
            )
    means = list(MEANS.values())
    table.add_row()
    table.add_row("mean", f"{objects:,}", *format_figures(metrics, means), style="bold")
    if len(metrics["per_stage"]) > 1:
        for name, figures in metrics["per_stage"].items():
            table.add_row(f"  {name}", "", *format_figures(figures, means))
    notes = (_text(note, "dim") for note in metrics_notes(metrics))
    return Group(_text(metrics["data"], "bold"), table, *notes)


def metrics_notes(metrics: Mapping[str, Any]) -> list[str]:
    """What a reader of the figures needs to know about them."""
    protocol = metrics["protocol"]
    notes = [
        f"{plural(metrics['scenes'], 'scene')}; "
        + (f"{protocol['name']} protocol" if protocol else "boxes scored as listed")
        + f"; counted above a score of {metrics['threshold']:g}."
    ]
    if metrics.get("F1") is not None:
        notes.append(f"F1 of the counted boxes, of all classes together: {metrics['F1']:.1f}.")
    if unknown := metrics["classes_not_in_model"]:
        notes.append(f"The model cannot find: {', '.join(unknown)}.")
    if unlabelled := metrics["classes_not_in_data"]:
        notes.append(f"Not classes of the data, so not scored: {', '.join(unlabelled)}.")
    if switches := metrics.get("switches"):
        notes.append(f"Beyond the paper: {switched_on(switches)}.")
    return notes


def switched_on(switches: Mapping[str, float]) -> str:
    on = [name if x is True else f"{name}={x:g}" for name, x in switches.items() if x]
    return ", ".join(on) or "nothing"


def format_figures(figures: Mapping[str, float | None], keys: Sequence[str]) -> list[str]:
    return [
        "-" if figures[key] is None else format(figures[key], ".1f" if "@" in key else ".2f")
        for key in keys
    ]


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
