"""One HTML file in which to orbit a scan and its boxes. It needs no network."""

import html
import json
from base64 import b64encode
from importlib.util import find_spec
from pathlib import Path
from string import Template

import numpy as np

from sparse_cmr3d.reports.cloud import Cloud
from sparse_cmr3d.reports.style import class_colors, plural, printable
from sparse_cmr3d.reports.wireframe import TRIANGLES
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.boxes import CORNER_PAIRS, corners
from sparse_cmr3d.structures.detections import Detections

MAX_POINTS = 200_000  # plotly makes a small mesh of each


def save_page(
    path: Path, points: np.ndarray, found: Detections, title: str, colors: np.ndarray | None = None
) -> None:
    """Metres, z up."""
    cloud = Cloud.of(points, found, colors, MAX_POINTS)
    scene = {
        "points": _base64(cloud.points.astype("<f4")),
        "colors": _base64((255 * cloud.colors).astype(np.uint8)),
        "cut": cloud.cut,
        "edges": CORNER_PAIRS,
        "triangles": TRIANGLES,
        "classes": [_class(found, name) for name in found.counts()],
    }
    page = Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=html.escape(printable(title)),
        facts=plural(len(found), "object"),
        scene=json.dumps(scene).replace("<", "\\u003c"),
        plotly=_plotly_js().read_text("utf-8"),
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8")


def _class(found: Detections, name: str) -> dict[str, object]:
    label = found.classes.index(name)
    found = found.select(found.labels == label)
    # plotly reads tags in legends and hover labels.
    shown = html.escape(printable(name), quote=False)
    return {
        "legend": f"{shown} ({len(found)})",
        "color": "#" + bytes(round(255 * part) for part in class_colors(label + 1)[label]).hex(),
        "corners": corners(found.boxes).astype(float).round(3).tolist(),
        "hover": [
            f"<b>{shown}</b><br>score {score:.2f}<br>{x:.2f} &#215; {y:.2f} &#215; {z:.2f} m"
            for score, (x, y, z) in zip(found.scores, found.boxes[:, 3:6], strict=True)
        ],
    }


def _base64(array: np.ndarray) -> str:
    return b64encode(array.tobytes()).decode()


def _plotly_js() -> Path:
    """The script that the plotly package carries, found without importing the package."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'plotly'", name="plotly")
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"
