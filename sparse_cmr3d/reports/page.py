"""One HTML file in which to look at a scan and its boxes. It needs no network."""

import html
import json
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from sparse_cmr3d.reports.style import class_colors, printable
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.detections import Detections

VIEWER = Path(__file__).with_name("viewer")
MAX_POINTS = 500_000  # 12 bytes each
SPARE_COLORS = 32  # for classes that are named in the browser


def save_page(
    path: Path,
    points: np.ndarray,
    found: Detections,
    title: str,
    colors: np.ndarray | None = None,
    *,
    floors: Sequence[float] = (0.0,),
    storeys: np.ndarray | None = None,
    rooms: np.ndarray | None = None,
) -> None:
    """Metres, z up. ``floors`` are the storeys' heights, lowest first. Ids are rows."""
    objects = [
        {"id": row, "label": found.classes[label], "box": box, "score": round(score, 4)}
        for row, (label, box, score) in enumerate(
            zip(
                found.labels,
                found.boxes.astype(float).round(4).tolist(),
                found.objectness.tolist(),
                strict=True,
            )
        )
    ]
    for key, column in ("storey", storeys), ("room", rooms):
        if column is not None and column.any():
            for entry, value in zip(objects, column.tolist(), strict=True):
                entry[key] = value
    scene = describe_scene(points, colors, floors, found.classes, MAX_POINTS)
    scene |= {"title": printable(title), "objects": objects}
    with replacing(path) as partial:
        partial.write_text(build_page(title, VIEWER / "detected.js", scene), "utf-8")


def describe_scene(
    points: np.ndarray,
    colors: np.ndarray | None,
    floors: Sequence[float],
    classes: Sequence[str],
    limit: int,
) -> dict[str, Any]:
    """What the viewer needs besides the objects, with at most ``limit`` points in a random order.

    Coordinates take 16 bits, so strays far from the rest are left out.
    """
    rows = np.random.default_rng(0).choice(len(points), min(len(points), limit), replace=False)
    points = points.take(rows, 0)
    low, high = np.percentile(points[:10_000] if len(rows) else np.zeros((1, 3)), (0.5, 99.5), 0)
    margin = np.maximum((high - low) / 4, 3)
    low, step = low - margin, (high - low + 2 * margin) / 0xFFFF
    cells = np.rint((points - low.astype(np.float32)) / step.astype(np.float32))
    x, y, z = ((cells >= 0) & (cells <= 0xFFFF)).T
    near = x & y & z
    if colors is not None:
        colors = (255 * colors.take(rows[near], 0).clip(0, 1) + 0.5).astype(np.uint8)
    palette = (255 * class_colors(len(classes) + SPARE_COLORS)).round().astype(np.uint8)
    return {
        "points": _base64(cells.compress(near, 0).astype("<u2").tobytes()),
        "low": low.tolist(),
        "step": step.tolist(),
        "colors": None if colors is None else _base64(colors.tobytes()),
        "floors": [float(floor) for floor in floors],
        "classes": list(classes),
        "palette": palette.tolist(),
    }


def build_page(title: str, main: Path, content: object, controls: str = "") -> str:
    """The viewer in one file, run by the script ``main``, which finds ``content`` in the page.

    The scripts and styles beside ``main`` are taken in too. Scripts import each other by name.
    """
    files = [
        path for folder in dict.fromkeys([VIEWER, main.parent]) for path in sorted(folder.iterdir())
    ]
    modules = {
        path.stem: "data:text/javascript;base64,"
        + _base64(path.read_bytes() + f"//# sourceURL={path.name}".encode())
        for path in files
        if path.suffix == ".js"
    }
    return Template((VIEWER / "page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(title)),
        styles="".join(path.read_text("utf-8") for path in files if path.suffix == ".css"),
        controls=controls,
        content=json.dumps(content).replace("<", "\\u003c"),
        imports=json.dumps({"imports": modules}),
        main=main.stem,
    )


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
