"""Boxes as a PLY mesh, to open over the scan in MeshLab or CloudCompare.

Each edge is a thin bar of triangles, because CloudCompare does not draw PLY's edge elements.
"""

from pathlib import Path

import numpy as np

from sparse_cmr3d.reports.style import class_colors
from sparse_cmr3d.runtime.files import replacing
from sparse_cmr3d.structures.boxes import CORNER_PAIRS, CORNERS
from sparse_cmr3d.structures.detections import Detections

BAR_WIDTH = 0.015  # metres

# A box's sides as indices into `CORNERS`, counter-clockwise from outside, and their triangles.
SIDES = ((3, 2, 1, 0), (4, 5, 6, 7), *((i, (i + 1) % 4, (i + 1) % 4 + 4, i + 4) for i in range(4)))
TRIANGLES = tuple(half for a, b, c, d in SIDES for half in ((a, b, c), (a, c, d)))

COLORED_POINT = """property double x
property double y
property double z
property uchar red
property uchar green
property uchar blue
"""
HEADER = """ply
format binary_little_endian 1.0
comment sparse-cmr3d boxes
element vertex {vertices}
{colored_point}element face {faces}
property list uchar int vertex_indices
end_header
"""


def save_boxes_ply(path: Path, corners: np.ndarray, found: Detections) -> None:
    """``corners`` (K, 8, 3) are those of ``found``'s boxes, in the scan's own frame and units."""
    spots, (starts, ends) = np.array(CORNERS), np.transpose(CORNER_PAIRS)
    # A bar is a small box: each of its corners is at one end of the edge, moved a little outwards.
    along = spots[ends] - spots[starts]
    nearest_end = np.where(along @ spots.T > 0, ends[:, None], starts[:, None])  # (12, 8)
    axes = corners[:, [1, 3, 4]] - corners[:, :1]
    axes = axes / found.boxes[:, 3:6, None].clip(min=1e-6)  # one metre along each of the box's own
    bars = corners[:, nearest_end] + (spots @ axes * (BAR_WIDTH / 2))[:, None]

    vertices = np.empty(bars.shape[:3], [("position", "<f8", 3), ("color", "u1", 3)])
    vertices["position"] = bars
    vertices["color"] = (255 * class_colors(len(found.classes))).round()[found.labels, None, None]
    first_corners = np.arange(0, vertices.size, len(CORNERS))
    faces = np.empty((len(first_corners), len(TRIANGLES)), [("size", "u1"), ("corners", "<i4", 3)])
    faces["size"], faces["corners"] = 3, first_corners[:, None, None] + TRIANGLES

    header = HEADER.format(colored_point=COLORED_POINT, vertices=vertices.size, faces=faces.size)
    with replacing(path) as partial:
        partial.write_bytes(header.encode() + vertices.tobytes() + faces.tobytes())
