"""Each suite's results, for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from sparse_cmr3d.bench.models import ModelResult
from sparse_cmr3d.bench.operators import OURS, OperatorResult
from sparse_cmr3d.bench.scaling import ScalingResult
from sparse_cmr3d.reports.style import printable
from sparse_cmr3d.reports.tables import switched_on
from sparse_cmr3d.training.summary import HEADLINE

UNTRAINED = "* Untrained: it keeps few or odd primitives, so a fitted model's stages differ."
NOT_TRAINED = "Training is not timed with training=false, or where the data has other classes."
FIXED_CENTERS = "The backbone alone. PointNet++ has fixed centres: it sees less of a larger scene."
HEADINGS = {
    "parameters": "parameters",
    "points": "points",
    "batch_size": "batch size",
    "command_s": "detect command, s",
    "detector_ms": "Detector, median ms",
    "latency_median_ms": "network, median ms",
    "latency_p95_ms": "network, 95th percentile ms",
    "inference_scenes_per_s": "inference, scenes/s",
    "inference_peak_mb": "inference, peak MB",
    "training_scenes_per_s": "training, scenes/s",
    "training_peak_mb": "training, peak MB",
}


def models(results: Sequence[ModelResult]) -> Group:
    """Three cases to a table, which fits a terminal."""
    tables = []
    for start in range(0, len(results), 3):
        cases = results[start : start + 3]
        rows = [[name, *(getattr(case, key) for case in cases)] for key, name in HEADINGS.items()]
        if any(case.accuracy for case in cases):
            rows += [[]]
            rows += [[key, *((case.accuracy or {}).get(key) for case in cases)] for key in HEADLINE]
        rows += [[], ["one scene by part, mean ms"]]
        rows += [[f"  {p}", *(case.parts_ms.get(p) for case in cases)] for p in parts_of(cases)]
        tables.append(_table(["", *map(label, cases)], rows))
        tables[-1].columns[0].no_wrap = True  # long names of cases give way instead
    notes = {
        UNTRAINED: not all(case.trained for case in results),
        NOT_TRAINED: any(case.training_scenes_per_s is None for case in results),
    }
    scored = (case.accuracy["data"] for case in results if case.accuracy)
    notes |= {f"Accuracy is on {printable(data)}.": True for data in scored}
    for case in results:
        note = f"Beyond the paper, in {label(case)}: {switched_on(case.switches)}."
        notes[note] = any(case.switches.values())
    return Group(*tables, *(Text(note, "dim") for note, applies in notes.items() if applies))


def operators(results: Sequence[OperatorResult]) -> Group:
    rows: list[list[object]] = []
    for row in results:
        if row.version == OURS:
            rows.append([row.operator, row.median_ms])
        elif row.median_ms is None:
            rows.append([f"  {row.version}", None, "DISAGREES", f"{row.difference:.1e}"])
        else:
            ratio = slowdown(row, results)
            rows.append([f"  {row.version}", row.median_ms, ratio, f"{row.difference:.1e}"])
    return Group(_table(["operator", "median ms", "x ours", "difference"], rows))


def scaling(results: Sequence[ScalingResult]) -> Group:
    rows: list[list[object]] = []
    for name in dict.fromkeys(row.name for row in results):
        own = [row for row in results if row.name == name]
        rows += [
            ["" if i else name, r.points, r.median_ms, r.median_ms * 1000 / r.points, r.peak_mb]
            for i, r in enumerate(own)
        ]
    headings = ["", "points", "median ms", "ms per 1,000 points", "peak MB"]
    return Group(_table(headings, rows), Text(FIXED_CENTERS, "dim"))


def label(case: ModelResult) -> str:
    return printable(case.name) + "*" * (not case.trained)


def parts_of(results: Sequence[ModelResult]) -> list[str]:
    """All the cases' parts, in the order in which they run."""
    fullest_first = sorted(results, key=lambda case: -len(case.parts_ms))
    return list(dict.fromkeys(part for case in fullest_first for part in case.parts_ms))


def slowdown(row: OperatorResult, results: Sequence[OperatorResult]) -> float | None:
    ours = next(r.median_ms for r in results if (r.operator, r.version) == (row.operator, OURS))
    return row.median_ms / ours if row.median_ms and ours else None


def shown(value: object) -> str:
    """Three figures of a number, or all of those before its point."""
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or value >= 99.5 else f"{value:#.3g}"
    return "-" if value is None else printable(str(value))


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE, pad_edge=False, collapse_padding=True)
    for i, heading in enumerate(headings):
        table.add_column(Text(heading), justify="right" if i else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(value)) for value in row))
    return table
