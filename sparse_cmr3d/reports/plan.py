"""The plan of one storey: its walls, its rooms, and its objects with their ids."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from scipy import ndimage

from sparse_cmr3d.reports.canvas import DPI, new_figure, save_png, write
from sparse_cmr3d.reports.inventory import Inventory
from sparse_cmr3d.reports.style import MUTED, RULE, class_colors, plural, printable
from sparse_cmr3d.reports.views import FROM_ABOVE, Area, View
from sparse_cmr3d.reports.walls import strokes
from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.scans.rooms import FloorPlan, without_specks
from sparse_cmr3d.structures.boxes import corners, turned
from sparse_cmr3d.structures.detections import Detections

MARGIN, HEADER, LEGEND_WIDTH, LEGEND_ROW = 40, 110, 250, 26  # pixels
SCALE, LONGEST = 85, 6000  # pixels to a metre, as long as the plan fits into this many
FLOORS = ("#f6f1e7", "#eaf1f6", "#edf4ea", "#f6ecec", "#f0edf6")
WALL = "#3e4c59"
PLATE = {"facecolor": "white", "linewidth": 0, "alpha": 0.9, "pad": 0.6}
DOOR_DEPTH = 0.2  # metres of wall, on each side of a door's leaf, that are left open
LETTERS = 7.5  # points, for the objects


def save_plan(
    path: Path, inventory: Inventory, building: Building, storey: int, title: str
) -> None:
    save_png(path, draw_plan(inventory, building, storey, title))


def draw_plan(inventory: Inventory, building: Building, storey: int, title: str) -> Figure:
    """All storeys are drawn to one scale and in one place, so that their plans line up."""
    plan, own = building.plans[storey], inventory.storeys == storey
    found = inventory.found.select(own)
    ends = np.array([[axis[[0, -1]] for axis in each.raster.centers()] for each in building.plans])
    content = np.c_[np.array([ends.min((0, 2)), ends.max((0, 2))]), np.zeros(2)]
    extent = np.ptp(content, axis=0)[:2]
    least = 700, max(500, LEGEND_ROW * (len(inventory.found.counts()) + 3))
    width, height = np.maximum(extent * min(SCALE, LONGEST / extent.max()), least).astype(int)

    figure = new_figure(width + LEGEND_WIDTH + 3 * MARGIN, height + HEADER + MARGIN)
    view = View(figure, Area(MARGIN, MARGIN, width, height), FROM_ABOVE, content)
    right, top = figure.bbox.size
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, right), ylim=(0, top))
    axes.set_axis_off()
    _draw_building(axes, view, _without_doors(plan, found))
    _draw_objects(axes, view, found)
    _label_objects(view, found, inventory.ids[own], _label_rooms(view, plan, found))
    view.draw_ruler()
    _legend(figure, axes, found, right - MARGIN - LEGEND_WIDTH, top - HEADER - LEGEND_ROW)

    facts = [
        f"floor at {building.storeys[storey].height:z.2f} m",
        plural(len(plan.numbers), "room"),
        f"{plan.areas().sum():,.0f} m²",
        plural(len(found), "object"),
    ]
    write(figure, MARGIN, top - 42, f"{printable(title, 50)}, storey {storey}", 19, weight="bold")
    write(figure, MARGIN, top - 74, "  ·  ".join(facts), 11, color=MUTED)
    _rule(axes, MARGIN, right - MARGIN, top - HEADER + 12)
    return figure


def _without_doors(plan: FloorPlan, found: Detections) -> FloorPlan:
    """A door's leaf, open or shut, is tall enough to have passed for a wall."""
    cells = plan.raster.positions(plan.walls)
    cells, is_wall = np.c_[cells, np.zeros(len(cells))], np.ones(len(cells), bool)
    for box in found.boxes[np.array(found.classes)[found.labels] == "door"]:
        offsets = np.abs(turned(cells - box[:3], -box[6])[:, :2])
        is_wall &= (offsets > np.maximum(box[3:5] / 2, DOOR_DEPTH)).any(1)
    walls = plan.walls.copy()
    walls[plan.walls] = is_wall
    return plan._replace(walls=walls)


def _draw_building(axes: Axes, view: View, plan: FloorPlan) -> None:
    x, y = (
        axis * view.scale + shift
        for axis, shift in zip(plan.raster.centers(), view.shift, strict=True)
    )

    def fill(mask: np.ndarray, window: tuple[slice, ...], blur: float, color: str) -> None:
        smooth = ndimage.gaussian_filter(mask.astype(np.float32), blur).T
        if smooth.max() > 0.45:
            axes.contourf(
                x[window[0]], y[window[1]], smooth, [0.45, 2], colors=[color], antialiased=True
            )

    # Floors run on under the walls, to leave no white line between them.
    walls = ndimage.binary_closing(plan.walls, np.ones((4, 4)))  # between a wall's two faces
    built = ndimage.binary_closing(walls | (plan.rooms >= 0), np.ones((5, 5)))
    distance, nearest = ndimage.distance_transform_edt(plan.rooms < 0, return_indices=True)
    rooms = np.where(ndimage.binary_erosion(built) & (distance < 6), plan.rooms[*nearest] + 1, 0)
    tints = np.full(plan.numbers.stop + 1, len(FLOORS))
    for room, extent in enumerate(ndimage.find_objects(rooms), 1):
        if extent:
            window = tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in extent)
            used = np.bincount(tints[rooms[window]].ravel(), minlength=len(FLOORS))
            tints[room] = used[: len(FLOORS)].argmin()  # unlike its neighbours
            fill(rooms[window] == room, window, 1.0, FLOORS[tints[room]])

    straight, is_left = strokes(plan.raster.positions(walls), plan.raster.size)
    outlines = list(straight * view.scale + view.shift)
    axes.add_collection(PolyCollection(outlines, color=WALL, linewidths=0.3), autolim=False)
    walls[walls.copy()] = is_left  # pillars, and curves
    fill(without_specks(walls, 10), (slice(None), slice(None)), 0.7, WALL)


def _draw_objects(axes: Axes, view: View, found: Detections) -> None:
    """The larger under the smaller."""
    found = found.select(np.argsort(-found.boxes[:, 3:5].prod(1), kind="stable"))
    boxes = found.boxes.copy()
    boxes[:, 3:5] = boxes[:, 3:5].clip(min=0.07)
    outlines = view.project(corners(boxes)[:, :4])
    colors = class_colors(len(found.classes))[found.labels]
    tints = np.c_[0.75 + 0.25 * colors, np.full(len(colors), 0.85)]
    shapes = PolyCollection(list(outlines), facecolors=tints, edgecolors=colors, linewidths=0.9)
    axes.add_collection(shapes, autolim=False)


def _label_rooms(view: View, plan: FloorPlan, found: Detections) -> np.ndarray:
    """Name each room on its clearest floor. Returns (R, 4): each label's centre and half size."""
    clear = (plan.rooms >= 0) & (ndimage.minimum_filter(plan.rooms, 3) == plan.rooms)
    from_walls = ndimage.distance_transform_edt(clear)
    for outline in corners(found.boxes)[:, :4]:
        cells = np.unravel_index(plan.raster.index(outline), clear.shape)
        clear[*(slice(axis.min(), axis.max() + 1) for axis in cells)] = False
    # A label is wider than it is tall.
    clearance = ndimage.distance_transform_edt(clear, (0.6, 1)) + 0.3 * np.minimum(from_walls, 8)
    centers = list(plan.raster.centers())
    size = float(np.clip(view.scale / 9, 6, 11))
    taken = np.empty((0, 4))
    if (plan.rooms >= 0).any():
        spots = ndimage.maximum_position(clearance, plan.rooms, list(plan.numbers))
        for room, area, spot in zip(plan.numbers, plan.areas(), spots, strict=True):
            x, y = view.project(np.array([centers[0][spot[0]], centers[1][spot[1]], 0]))
            write(view.figure, x, y + 0.8 * size, f"Room {room}", size, weight="bold", ha="center")
            write(
                view.figure,
                x,
                y - 0.8 * size,
                f"{area:.1f} m²",
                0.8 * size,
                color=MUTED,
                ha="center",
            )
            taken = np.vstack([taken, [x, y, 3.2 * size, 1.6 * size]])
    return taken


def _label_objects(view: View, found: Detections, ids: np.ndarray, taken: np.ndarray) -> None:
    """Each id, in or beside its box where it covers no other; with the class, if that fits in."""
    em = LETTERS * DPI / 72
    colors, labels = 0.8 * class_colors(len(found.classes)), found.labels
    outlines = view.project(corners(found.boxes)[:, :4])
    for row in np.argsort(found.boxes[:, 3:5].prod(1), kind="stable"):
        name, number = printable(found.classes[labels[row]], 24), str(ids[row])
        color = colors[labels[row]]
        middle, reach = outlines[row].mean(0), np.ptp(outlines[row], axis=0) / 2
        half = np.array([0.32 * len(number) + 0.1, 0.55]) * em
        named = np.maximum(half, (0.28 * len(name) * em, 1.1 * em))
        options = [(middle, named, [name, number])] * _fits(named / view.scale, found.boxes[row])
        options += [(middle, half, [number])] * bool(found.boxes[row, 3:5].min() * view.scale > em)
        # Beside a thin object, rather than on it.
        sides = np.eye(2)[np.argsort(reach)] * (reach + half + 3)
        options += [(middle + way * side, half, [number]) for side in sides for way in (1, -1)]
        for spot, size, lines in options:
            if (np.abs(taken[:, :2] - spot) >= taken[:, 2:] + size).any(1).all():
                taken = np.vstack([taken, [*spot, *size]])
                style = {"ha": "center", "color": color, "bbox": None if spot is middle else PLATE}
                for place, line in enumerate(lines):
                    y = spot[1] + ((len(lines) - 1) / 2 - place) * 1.1 * em
                    write(view.figure, spot[0], y, line, LETTERS, **style)
                break


def _fits(half: np.ndarray, box: np.ndarray) -> bool:
    """Whether level text of a (2,) half size lies within a (7,) box, but for its very corners."""
    ends = turned(np.array([[*half, 0]] * 2) * [[1, 0.5, 0], [1, -0.5, 0]], -box[6])
    return bool((np.abs(ends[:, :2]) < box[3:5] / 2).all() and half[1] < box[3:5].min() / 2)


def _legend(figure: Figure, axes: Axes, found: Detections, left: float, top: float) -> None:
    right = left + LEGEND_WIDTH
    colors = dict(zip(found.classes, class_colors(len(found.classes)), strict=True))
    y = top
    for name, count in found.counts().items():
        swatch = np.add([(0, -7), (18, -7), (18, 7), (0, 7)], (left, y))
        tint = 0.75 + 0.25 * colors[name]
        axes.add_collection(
            PolyCollection([swatch], facecolors=[tint], edgecolors=[colors[name]]), autolim=False
        )
        write(figure, left + 30, y, printable(name, 20), 11)
        write(figure, right, y, f"{count:,}", 11, ha="right")
        y -= LEGEND_ROW
    _rule(axes, left, right, y + LEGEND_ROW / 3)
    write(figure, left + 30, y - 8, "total", 11, weight="bold")
    write(figure, right, y - 8, f"{len(found):,}", 11, weight="bold", ha="right")


def _rule(axes: Axes, left: float, right: float, y: float) -> None:
    line = LineCollection([[(left, y), (right, y)]], colors=RULE, linewidths=1)
    axes.add_collection(line, autolim=False)
