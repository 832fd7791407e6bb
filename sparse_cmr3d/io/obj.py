"""Wavefront OBJ files. Vertices keep the file's order, whatever its groups and materials."""

import re
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.polygons import triangulate
from sparse_cmr3d.io.text import open_text
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count

STATEMENT = re.compile(r"^[ \t]*([vf])[ \t]+([^#\n]*)", re.MULTILINE)


def read_obj(path: Path) -> Scan:
    with open_text(path) as file:
        statements = STATEMENT.findall(file.read().replace("\\\n", " "))
    vertices = [rest for kind, rest in statements if kind == "v"]
    check_count(len(vertices))
    if not vertices:
        raise InputError("has no points")
    width = 6 if min(len(line.split()) for line in vertices) >= 6 else 3
    table = np.loadtxt(vertices, usecols=range(width), ndmin=2)

    polygons = "\n".join(rest for kind, rest in statements if kind == "f")
    polygons = re.sub(r"/\S*", "", polygons)  # texture coordinates and normals
    sizes = np.array([len(line.split()) for line in polygons.split("\n")])
    corners = np.array(polygons.split(), np.int64)
    if (corners < 0).any():  # counted back from the last vertex before the face
        is_vertex = np.array([kind == "v" for kind, _ in statements])
        before = is_vertex.cumsum()[~is_vertex].repeat(sizes)
        corners = np.where(corners < 0, before + corners + 1, corners)
    faces = triangulate(table[:, :3], sizes, corners - 1)
    return Scan.of(table[:, :3], as_colors(table[:, 3:]) if width == 6 else None, faces)
