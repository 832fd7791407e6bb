"""An evaluation in pictures: precision and recall, counting errors, truth beside prediction."""

import html
import io
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich.console import Console

from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.metrics import ERRORS, IOUS
from sparse_cmr3d.metrics.scores import Scores
from sparse_cmr3d.reports.canvas import LITERAL, new_figure, save_png, write
from sparse_cmr3d.reports.cloud import Cloud
from sparse_cmr3d.reports.style import INK, MUTED, RULE, class_colors, plural, printable
from sparse_cmr3d.reports.tables import metrics_table
from sparse_cmr3d.reports.views import Area, View, from_corner, outline
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.detections import Detections

WIDTH = 1500  # pixels
IOU_COLORS = ("#1f77b4", "#e8590c")

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Evaluation: {title}</title>
<style>
  body {{ max-width: 1200px; margin: auto; padding: 16px; font: 15px system-ui, sans-serif; }}
  img {{ width: 100%; }}
  pre {{ overflow-x: auto; }}
</style>
<h1>Evaluation</h1>
<pre>{table}</pre>
{pictures}
</html>
"""


def save_report(folder: Path, metrics: Mapping[str, Any], scores: Scores, worst: Figure) -> None:
    """Three pictures, and an index.html that holds them and the table."""
    figures = {
        "precision_recall": ("Precision against recall", draw_curves(scores)),
        "counting_errors": ("Counting error by class", draw_counting_errors(scores)),
        "worst_scenes": ("The scenes with the most mistakes", worst),
    }
    pictures = []
    for name, (heading, figure) in figures.items():
        save_png(folder / f"{name}.png", figure)
        source = (
            "data:image/png;base64," + b64encode((folder / f"{name}.png").read_bytes()).decode()
        )
        pictures.append(f'<h2>{heading}</h2>\n<img alt="{heading}" src="{source}">')
    console = Console(file=io.StringIO(), record=True, width=120)
    console.print(metrics_table(metrics))
    page = PAGE.format(
        title=html.escape(printable(metrics["data"])),
        table=console.export_html(inline_styles=True, code_format="{code}"),
        pictures="\n".join(pictures),
    )
    with replacing(folder / "index.html") as partial:
        partial.write_text(page, "utf-8")


def draw_curves(scores: Scores) -> Figure:
    """A panel for each class present, with its precision envelope at both IoUs."""
    names = list(scores.curves[IOUS[0]])
    columns = min(max(len(names), 3), 6)
    width, height = WIDTH // columns, 250
    figure = new_figure(WIDTH, height * math.ceil(len(names) / columns) + 40)
    top = int(figure.bbox.height)
    write(
        figure, 20, top - 20, "Precision (up) against recall (across), in percent", 11, color=MUTED
    )
    for place, name in enumerate(names):
        left, bottom = place % columns * width + 50, top - (place // columns + 1) * height - 10
        axes = _axes(figure, Area(left, bottom, width - 70, height - 85))
        axes.set(xlim=(0, 101), ylim=(0, 102), xticks=(0, 50, 100), yticks=(0, 50, 100))
        write(figure, left, bottom + height - 50, printable(name, 22), 11, weight="bold")
        for level, (iou, color) in enumerate(zip(IOUS, IOU_COLORS, strict=True)):
            curve = scores.curves[iou][name]
            steps = 100 * curve.precision, 100 * np.append(0, curve.recall)
            if len(curve.recall):
                axes.stairs(*steps, color=color, fill=True, alpha=0.1)
                axes.stairs(*steps, color=color, linewidth=1.5)
            text = f"AP@{iou} {100 * curve.average_precision:.1f}"
            write(figure, left + 100 * level, bottom + height - 72, text, 8.5, color=color)
    return figure


def draw_counting_errors(scores: Scores) -> Figure:
    """A panel for each of the four errors, with a bar for each class present."""
    present = {name: figures for name, figures in scores.per_class.items() if figures}
    colors = class_colors(len(scores.classes))[[scores.classes.index(name) for name in present]]
    height = 28 * max(len(present), 1)
    figure = new_figure(WIDTH, height + 90)
    for place, error in enumerate(ERRORS):
        left = 220 + 320 * place
        axes = _axes(figure, Area(left, 40, 280, height))
        values = [figures[error] for figures in present.values()]
        bars = axes.barh(range(len(values)), values, 0.7, color=colors)
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=9, color=MUTED)
        axes.set(xlim=(0, 1.2 * max([*values, 0.1])), ylim=(height / 28 - 0.5, -0.5), yticks=())
        if place == 0:
            names = [printable(name, 22) for name in present]
            axes.set_yticks(range(len(names)), names, fontsize=10, color=INK, **LITERAL)
        mean = f", mean {np.mean(values):.2f}" if values else ""
        write(figure, left, height + 62, error + mean, 11, weight="bold")
    return figure


def draw_comparison(rows: Sequence[tuple[Scene, Detections, tuple[int, int]]]) -> Figure:
    """Truth beside prediction. A row is a scene, its counted boxes, and its (missed, false)."""
    width, height = WIDTH // 2, 640
    figure = new_figure(WIDTH, height * len(rows))
    for place, (scene, found, (missed, false)) in enumerate(reversed(rows)):
        certain = np.eye(len(found.classes))[scene.labels]
        truth = Detections(scene.boxes, certain.max(1), certain, found.classes)
        content = outline(_opened(scene, truth), truth)
        panels = (
            (truth, f"{printable(scene.name, 40)}: {plural(len(truth), 'object')}"),
            (found, f"Predicted: {len(found):,}, with {missed:,} missed and {false:,} false"),
        )
        for column, (boxes, heading) in enumerate(panels):
            area = Area(column * width, place * height, width, height - 44)
            view = View(figure, area, from_corner(content), content)
            view.draw_points(_opened(scene, boxes))
            view.draw_boxes(boxes)
            view.draw_labels(boxes, 8, scores=boxes is found)
            write(figure, area.left + 20, area.bottom + height - 24, heading, 12, weight="bold")
    return figure


def _opened(scene: Scene, found: Detections) -> Cloud:
    cloud = Cloud.of(scene.points, found, scene.colors, 200_000)
    return cloud.without_ceiling().without_near_walls()


def _axes(figure: Figure, area: Area) -> Axes:
    left, bottom, width, height = np.divide(area, np.tile(figure.bbox.size, 2))
    axes = figure.add_axes((left, bottom, width, height))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(RULE)
    axes.tick_params(color=RULE, labelcolor=MUTED, labelsize=8)
    return axes
