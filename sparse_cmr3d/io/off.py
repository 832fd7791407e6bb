"""OFF meshes, as ModelNet and Geomview write them."""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.polygons import triangulate
from sparse_cmr3d.io.text import open_text
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole


def read_off(path: Path) -> Scan:
    with open_text(path) as file:
        lines = filter(None, (line.partition("#")[0].strip() for line in file))
        # ModelNet runs the counts on after the keyword.
        header = re.fullmatch(r"(?:(?:ST)?(C?)(N?)OFF)?\s*([\d\s]*)", next(lines, "?"))
        counts = (header[3] or next(lines, "")).split()[:2] if header else []
        if not (header and len(counts) == 2 and all(map(str.isdecimal, counts))):
            raise InputError("does not begin with 'OFF' and its numbers of vertices and faces")
        vertex_count, face_count = map(int, counts)
        check_count(vertex_count)
        vertices = list(islice(lines, vertex_count))
        check_whole(len(vertices), vertex_count)
        rows = [line.split() for line in islice(lines, face_count)]
    polygons = [row[1 : 1 + int(row[0])] for row in rows if len(row) > int(row[0]) >= 0]
    check_whole(len(polygons), face_count, "faces")
    if not vertices:
        raise InputError("has no points")
    table = np.loadtxt(vertices, ndmin=2)
    red = 6 if header[2] else 3
    corners = np.array([corner for polygon in polygons for corner in polygon], np.int64)
    faces = triangulate(table[:, :3], np.array(list(map(len, polygons)), int), corners)
    return Scan.of(table[:, :3], as_colors(table[:, red : red + 3]) if header[1] else None, faces)
