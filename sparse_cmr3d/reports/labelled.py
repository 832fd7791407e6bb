"""A scan's points as a PLY file, each with its object and class."""

from pathlib import Path

import numpy as np

from sparse_cmr3d.reports.style import class_colors
from sparse_cmr3d.reports.wireframe import COLORED_POINT
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.scan import Scan, chunks

GREY = 190
VERTEX = [("position", "<f8", 3), ("color", "u1", 3), ("instance", "<i4"), ("label", "<i4")]
HEADER = """ply
format binary_little_endian 1.0
comment sparse-cmr3d labelled
{classes}element vertex {vertices}
{colored_point}property int instance
property int label
end_header
"""


def save_labelled_ply(path: Path, scan: Scan, instances: np.ndarray, found: Detections) -> None:
    """``instances`` is (N,), with -1 for a point of no object. Such a point keeps its colour."""
    labels = np.append(found.labels, -1)
    shades = 1 - np.arange(len(found))[:, None] % 3 / 6  # tells one chair from the next
    colors = np.vstack([255 * class_colors(len(found.classes))[found.labels] * shades, [GREY] * 3])
    names = (name.encode("unicode_escape").decode() for name in found.classes)  # PLY is ASCII
    classes = "".join(f"comment label {label} {name}\n" for label, name in enumerate(names))
    header = HEADER.format(classes=classes, vertices=len(instances), colored_point=COLORED_POINT)
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(header.encode())
        for rows in chunks(len(instances)):
            own = instances[rows]
            vertices = np.empty(len(own), VERTEX)
            vertices["position"], vertices["color"] = scan.points[rows], colors[own]
            vertices["instance"], vertices["label"] = own, labels[own]
            if scan.colors is not None:
                vertices["color"][own < 0] = scan.colors[rows][own < 0]
            file.write(vertices.data)
