"""A picture of a scan with its labelled boxes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from sparse_cmr3d.reports.canvas import new_figure, save_png, write
from sparse_cmr3d.reports.cloud import Cloud
from sparse_cmr3d.reports.style import MUTED, class_colors, plural, printable
from sparse_cmr3d.reports.views import FROM_ABOVE, Area, View, from_corner, outline
from sparse_cmr3d.structures.detections import Detections

MAX_POINTS = 1_000_000
LARGEST_ROOM = 18.0  # metres: a longer scan is drawn as a floor plan
MARGIN, HEADER, LEGEND_WIDTH, LEGEND_ROW = 24, 84, 230, 26  # pixels


def draw(
    points: np.ndarray, found: Detections, title: str, colors: np.ndarray | None = None
) -> Figure:
    """A room from a corner and from above, or a whole floor from above. Metres, z up."""
    cloud = Cloud.of(points, found, colors, MAX_POINTS).without_ceiling()
    content = outline(cloud, found)
    extent = np.ptp(content[:, :2].T.copy(), 1) if len(content) else np.zeros(2)
    if extent.max() > LARGEST_ROOM:
        figure = _floor(cloud, found, content, extent)
    else:
        figure = _room(cloud, found, content)
    top = figure.bbox.height
    write(figure, MARGIN, top - 34, printable(title, 80), 18, weight="bold")
    write(figure, MARGIN, top - 64, plural(len(found), "object"), 11, color=MUTED)
    return figure


def save_picture(
    path: Path, points: np.ndarray, found: Detections, title: str, colors: np.ndarray | None = None
) -> None:
    save_png(path, draw(points, found, title, colors))


def _room(cloud: Cloud, found: Detections, content: np.ndarray) -> Figure:
    figure = new_figure(1500, 900)
    opened = cloud.without_near_walls()
    area = Area(10, 10, 1030, 900 - HEADER - 10)
    corner = View(figure, area, from_corner(content), outline(opened, found))
    corner.draw_points(opened)
    corner.draw_boxes(found)
    corner.draw_labels(found, 9, scores=True)

    plan = View(figure, Area(1030, MARGIN, 460, 500), FROM_ABOVE, content)
    plan.draw_points(cloud)
    plan.draw_boxes(found)
    plan.draw_ruler()
    _legend(figure, Area(1050, 530, 2 * LEGEND_WIDTH, 900 - HEADER - 530), found)
    return figure


def _floor(cloud: Cloud, found: Detections, content: np.ndarray, extent: np.ndarray) -> Figure:
    # Enough pixels for a chair to carry its name, as far as the size of a picture allows.
    scale = min(64, 3200 / extent.max())
    width, height = np.maximum(extent * scale + 40, (1000, 600)).astype(int).tolist()
    figure = new_figure(width + LEGEND_WIDTH + 2 * MARGIN, height + HEADER + MARGIN)
    plan = View(figure, Area(MARGIN // 2, MARGIN, width, height), FROM_ABOVE, content)
    plan.draw_points(cloud)
    plan.draw_boxes(found)
    # On a smaller scale the names would hide the boxes, and the legend's colours must do.
    if plan.scale > 35:
        plan.draw_labels(found, 7.5, scores=False)
    plan.draw_ruler()
    _legend(figure, Area(width + MARGIN, MARGIN, LEGEND_WIDTH, height), found)
    return figure


def _legend(figure: Figure, area: Area, found: Detections) -> None:
    colors = dict(zip(found.classes, class_colors(len(found.classes)), strict=True))
    counts = list(found.counts().items())
    rows = area.height // LEGEND_ROW
    room = rows * (area.width // LEGEND_WIDTH)
    for place, (name, count) in enumerate(counts[:room]):
        x = area.left + place // rows * LEGEND_WIDTH
        y = area.bottom + area.height - (place % rows + 0.5) * LEGEND_ROW
        if place == room - 1 and len(counts) > room:
            write(figure, x, y, f"and {len(counts) - place} more classes", 11, color=MUTED)
        else:
            plate = {"facecolor": colors[name], "linewidth": 0, "pad": 2}
            write(figure, x + 36, y, f"{count:2,}", 10, color="white", ha="right", bbox=plate)
            write(figure, x + 48, y, printable(name, 18), 11)
