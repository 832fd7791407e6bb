"""Each suite's results, as a figure."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sparse_cmr3d.bench import tables
from sparse_cmr3d.bench.models import ModelResult
from sparse_cmr3d.bench.operators import OURS, OperatorResult
from sparse_cmr3d.bench.scaling import ScalingResult
from sparse_cmr3d.reports.canvas import LITERAL, new_figure
from sparse_cmr3d.reports.style import MUTED, RULE, class_colors, printable

WIDTH = 1200
BLUE, ORANGE = class_colors(3)[::2]
PANELS = (
    "detector_ms",
    "latency_median_ms",
    "inference_scenes_per_s",
    "training_scenes_per_s",
    "training_peak_mb",
)


def models(results: Sequence[ModelResult], caption: str) -> Figure:
    note = "" if all(case.trained for case in results) else f"\n{tables.UNTRAINED}"
    figure = _figure(300 + 70 * len(results), caption + note)
    panels = figure.subplot_mosaic([list(PANELS), ["parts"] * len(PANELS)])
    names, rows = [tables.label(case) for case in results], np.arange(len(results))
    for key, axes in panels.items():
        _style(axes, tables.HEADINGS.get(key, "one scene by part, mean ms"))
        _name_rows(axes, names if key in (PANELS[0], "parts") else [""] * len(names))
    for key in PANELS:
        values = [getattr(case, key) for case in results]
        bars = panels[key].barh(rows, [value or 0 for value in values], 0.6, color=BLUE)
        panels[key].bar_label(bars, [tables.shown(value) for value in values], padding=3)
        panels[key].set(xticks=[], xlim=(0, 1.3 * max(value or 1e-9 for value in values)))

    parts = [part for part in tables.parts_of(results) if part != "loading"]
    left = np.zeros(len(results))
    for part, color in zip(parts, class_colors(len(parts)), strict=True):
        times = [case.parts_ms.get(part, 0) for case in results]
        panels["parts"].barh(rows, times, 0.6, left, color=color, edgecolor="white", label=part)
        left += times
    panels["parts"].set_xlim(0, 1.02 * left.max())
    legend = {"ncols": len(parts), "frameon": False, "handlelength": 0.8, "columnspacing": 1}
    figure.legend(loc="outside lower center", **legend)
    return figure


def operators(results: Sequence[OperatorResult], caption: str) -> Figure:
    figure = _figure(140 + 24 * len(results), caption)
    axes = _style(figure.subplots(), "median ms, on a log scale")
    _name_rows(axes, [row.operator if row.version == OURS else "" for row in results])
    least = min(row.median_ms for row in results if row.median_ms) / 2
    for place, row in enumerate(results):
        end, text = row.median_ms or least, f"{row.version}: {tables.shown(row.median_ms)}"
        if row.version != OURS:
            ratio = tables.slowdown(row, results)
            text += f" ({tables.shown(ratio)}x)" if ratio else " (disagrees)"
        color = {OURS: BLUE, "plain": RULE}.get(row.version, ORANGE)
        axes.bar_label(axes.barh(place, end - least, left=least, color=color), [text], padding=3)
    axes.set(xscale="log", xlim=(least, 30 * max(row.median_ms or 0 for row in results)))
    axes.xaxis.set_major_formatter("{x:g}")
    return figure


def scaling(results: Sequence[ScalingResult], caption: str) -> Figure:
    figure = _figure(500, f"{caption}\n{tables.FIXED_CENTERS}")
    names = list(dict.fromkeys(row.name for row in results))
    sizes = sorted({row.points for row in results})
    for axes, key in zip(figure.subplots(1, 2), ("median_ms", "peak_mb"), strict=True):
        _style(axes, key.replace("_ms", " ms").replace("_mb", " MB"))
        axes.set(xscale="log", yscale="log", xlabel="points", ylim=(1, 10))
        axes.autoscale()  # the limits above serve where memory cannot be read
        for name, color in zip(names, class_colors(2 * len(names))[::2], strict=True):
            values = [getattr(row, key) or np.nan for row in results if row.name == name]
            axes.plot(sizes, values, "o-", color=color, label=printable(name))
        linear = np.array(sizes) * values[-1] / sizes[-1]
        axes.plot(sizes, linear, ":", color=MUTED, label="in proportion")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.minorticks_off()
        axes.grid(color=RULE)
        for text in axes.legend(frameon=False).get_texts():
            text.set(**LITERAL)
    return figure


def _figure(height: int, caption: str) -> Figure:
    figure = new_figure(WIDTH, height)
    figure.set_layout_engine("constrained", h_pad=0.1, w_pad=0.1)
    figure.suptitle(caption, x=0.01, ha="left", fontsize=9, color=MUTED, **LITERAL)
    return figure


def _style(axes: Axes, title: str) -> Axes:
    axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    return axes


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    short = [name if len(name) <= 40 else f"…{name[-39:]}" for name in names]
    axes.set_yticks(range(len(names)), short, **LITERAL)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
