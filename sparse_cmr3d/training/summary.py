"""Tables that compare runs, or sets of predictions."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import mean, stdev
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparse_cmr3d.reports.style import plural, printable
from sparse_cmr3d.reports.tables import switched_on

Metrics = Mapping[str, Any]  # the content of a metrics.json
HEADLINE = ("mAP@0.25", "mAP@0.5", "F1", "m-RMSE")


@dataclass
class Result:
    """One job of a sweep."""

    overrides: list[str]  # those that tell it from the others, but for its seed
    metrics: dict[str, Any] | None = None
    error: str | None = None


def summary(
    results: Sequence[Result], metrics: Sequence[str], rows: Mapping[str, Sequence[Any]]
) -> Group:
    """A row for the seeds of each combination. ``rows`` has the name and figures of a paper's."""
    groups: dict[tuple[str, ...], list[Metrics]] = defaultdict(list)
    for result in results:
        groups[tuple(result.overrides)].append(result.metrics or {})
    table = Table("", box=SIMPLE_HEAD, pad_edge=False)
    for metric in metrics:
        table.add_column(metric, justify="right")
        if rows:
            table.add_column("paper, ScanNet", justify="right", style="dim")

    def add(name: str, runs: Sequence[Metrics], paper: Sequence[str] = ()) -> None:
        cells = []
        for metric, figure in zip_longest(metrics, paper[: len(metrics)], fillvalue=""):
            cells.append(_cell(metric, [r[metric] for r in runs if r.get(metric) is not None]))
            cells += [figure] if rows else []
        table.add_row(_text(name), *cells)

    by_switches = defaultdict(list)
    for overrides, runs in groups.items():
        row = next((text for text in overrides if text.startswith("row=")), "")
        title, paper = rows.get(row.removeprefix("row="), (row, ()))
        name = " ".join([title, *(text for text in overrides if text != row)]).strip()
        add(name, runs, paper)
        stages = list(runs[0]["per_stage"])
        for stage in stages[:-1] if len(stages) > 2 else ():  # a cascade's earlier stages
            add(f"  {stage}", [run["per_stage"][stage] for run in runs])
        if switches := runs[0].get("switches"):
            by_switches[switched_on(switches)].append(name)

    data = " or ".join(dict.fromkeys(run["data"] for runs in groups.values() for run in runs))
    seeds = " or ".join(plural(n, "seed") for n in sorted(set(map(len, groups.values()))))
    notes = [f"Best (mean ± s.d.) of {seeds}, on {data}."]
    for on, names in by_switches.items():
        which = "" if len(names) == len(groups) else f", in {'; '.join(names)}"
        notes.append(f"Beyond the paper{which}: {on}.")
    if len(by_switches) > 1:
        notes.append("These rows are not like for like.")
    return Group(table, *(_text(note, "dim") for note in notes))


def side_by_side(columns: Mapping[str, Metrics], title: str) -> Table:
    """The main figures, and each class's AP@0.25, of several evaluations on the same scenes."""
    table = Table("", box=SIMPLE_HEAD, pad_edge=False, title=_text(title), title_justify="left")
    table.min_width = 60
    for name in [*columns, *["change"] * (len(columns) == 2)]:
        table.add_column(_text(name), justify="right", overflow="fold")

    def add(name: str, metric: str, values: list[float | None], style: str = "") -> None:
        digits = _digits(metric)
        cells = ["-" if value is None else f"{value:.{digits}f}" for value in values]
        if len(values) == 2 and values[0] is not None and values[1] is not None:
            cells.append(f"{values[1] - values[0]:+.{digits}f}")
        table.add_row(_text(name), *cells, style=style)

    for metric in HEADLINE:
        add(metric, metric, [each[metric] for each in columns.values()], "bold")
    by_class = [each["per_class"] for each in columns.values()]
    for name in filter(by_class[0].get, by_class[0]):
        add(f"  {name}, AP@0.25", "AP", [each[name]["AP@0.25"] for each in by_class])
    return table


def _cell(metric: str, values: list[float]) -> str:
    if not values:
        return "-"
    best, digits = min if "RMSE" in metric or metric == "ms/scan" else max, _digits(metric)
    if len(values) == 1:
        return f"{values[0]:.{digits}f}"
    return f"{best(values):.{digits}f} ({mean(values):.{digits}f} ± {stdev(values):.{digits}f})"


def _digits(metric: str) -> int:
    return 3 if "RMSE" in metric else 1


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
