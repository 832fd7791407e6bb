"""An evaluation in pictures: precision and recall, counting errors, truth beside prediction."""

import math
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.metrics import ERRORS, IOUS, MEANS
from sparse_cmr3d.metrics.confusion import confusion
from sparse_cmr3d.metrics.scores import Scores
from sparse_cmr3d.reports.canvas import LITERAL, PIXELS, new_figure, save_png, write
from sparse_cmr3d.reports.cloud import Cloud
from sparse_cmr3d.reports.style import INK, MUTED, RULE, class_colors, plural, printable
from sparse_cmr3d.reports.tables import format_figures, metrics_notes
from sparse_cmr3d.reports.views import Area, View, from_corner, outline
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.boxes import CORNER_PAIRS, corners
from sparse_cmr3d.structures.detections import Detections

WIDTH = 1500  # pixels
IOU_COLORS = ("#1f77b4", "#e8590c")
WRONG = "#e02020"


def save_report(folder: Path, metrics: Mapping[str, Any], scores: Scores, worst: Figure) -> None:
    """Three pictures, and an index.html that holds them, the figures and what these mean."""
    figures = {
        "worst_scenes": ("The scenes with the most mistakes", worst),
        "precision_recall": ("Precision against recall", draw_curves(scores)),
        "counting_errors": ("Counting error by class", draw_counting_errors(scores)),
    }
    pictures = []
    for name, (heading, figure) in figures.items():
        save_png(folder / f"{name}.png", figure)
        pictures.append((heading, b64encode((folder / f"{name}.png").read_bytes()).decode()))
    templates = Environment(
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
    )
    templates.filters["percent"] = lambda value: "-" if value is None else f"{value:.1f}"
    page = templates.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    matrix = confusion(scores)
    text = page.render(
        model=metrics.get("model") or "Evaluation",
        metrics=metrics,
        notes=metrics_notes(metrics),
        pictures=pictures,
        **_by_class(metrics, scores.classes, matrix),
        **_confused(scores.classes, matrix),
    )
    with replacing(folder / "index.html") as partial:
        partial.write_text(text, "utf-8")


def _by_class(
    metrics: Mapping[str, Any], classes: Sequence[str], matrix: np.ndarray
) -> dict[str, Any]:
    right, objects = matrix.diagonal()[:-1], matrix.sum(1)[:-1]
    counts = np.c_[objects, objects - right, matrix.sum(0)[:-1] - right]

    def row(name: str, counts: Iterable[int], figures: Mapping, keys: Iterable[str]) -> tuple:
        tallies = [f"{count:,}" for count in counts] or [""] * 3
        return name, tallies + format_figures(figures, list(keys))

    per_class, stages = metrics["per_class"], metrics["per_stage"]
    return {
        "missed": counts[:, 1].sum(),
        "false_boxes": counts[:, 2].sum(),
        "columns": ["objects", "missed", "false", *MEANS],
        "class_rows": [
            row(name, own, per_class[name] or dict.fromkeys(MEANS), MEANS)
            for name, own in zip(classes, counts, strict=True)
            if own.any()
        ],
        "mean_rows": [
            row("total, mean", counts.sum(0), metrics, MEANS.values()),
            *(row(name, (), stages[name], MEANS.values()) for name in stages if len(stages) > 1),
        ],
        "absent": [name for name in classes if per_class[name] is None],
    }


def _confused(classes: Sequence[str], matrix: np.ndarray) -> dict[str, Any]:
    used = np.flatnonzero((matrix.sum(0) + matrix.sum(1))[:-1]).tolist()
    pairs = [(matrix[a, b], classes[a], classes[b]) for a, b in permutations(used, 2)]
    return {
        "names": [classes[label] for label in used],
        "matrix": matrix[np.ix_([*used, -1], [*used, -1])].tolist(),
        "confused": sorted((pair for pair in pairs if pair[0]), key=lambda pair: -pair[0])[:5],
    }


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


def draw_comparison(rows: Sequence[tuple[Scene, Detections, np.ndarray]]) -> Figure:
    """Truth beside prediction, with the mistakes marked.

    A row is a scene, its counted boxes, and the object that each of them finds, or -1.
    """
    width, height = WIDTH // 2, 640
    figure = new_figure(WIDTH, height * len(rows))
    for place, (scene, found, pairs) in enumerate(reversed(rows)):
        certain = np.eye(len(found.classes))[scene.labels]
        truth = Detections(scene.boxes, certain.max(1), certain, found.classes)
        content = outline(_opened(scene, truth), truth, found)
        missed = ~np.isin(np.arange(len(truth)), pairs)
        title = f"{printable(scene.name, 40)}: {plural(len(truth), 'object')}"
        panels = (
            (truth, missed, "missed", title),
            (found, pairs < 0, "false", f"Predicted: {len(found):,}"),
        )
        for column, (boxes, wrong, mistake, heading) in enumerate(panels):
            area = Area(column * width, place * height, width, height - 44)
            view = View(figure, area, from_corner(content), content)
            view.draw_points(_opened(scene, boxes))
            edges = view.project(corners(boxes.boxes[wrong]))[:, CORNER_PAIRS].reshape(-1, 2, 2)
            glow = LineCollection(list(edges), colors=WRONG, linewidths=5, transform=PIXELS)
            figure.add_artist(glow).set_alpha(0.4)
            view.draw_boxes(boxes)
            view.draw_labels(boxes.select(~wrong), 7.5, scores=boxes is found)
            names = tuple(f"{mistake.upper()} {name}" for name in boxes.classes)
            first = len(figure.texts)
            view.draw_labels(replace(boxes.select(wrong), classes=names), 8.5, boxes is found)
            for text in figure.texts[first:]:
                text.set(color=WRONG, bbox={"facecolor": "white", "edgecolor": WRONG, "pad": 1.7})
            heading += f", of which {wrong.sum():,} {mistake}"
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
