"""PLY files: point clouds and meshes, binary and text."""

import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from plyfile import PlyData, PlyElementParseError, PlyListProperty

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole

CORNER_LISTS = ("vertex_indices", "vertex_index")
# With lists of a known length, plyfile maps the faces into memory instead of parsing each one.
TRIANGLES = {"face": dict.fromkeys(CORNER_LISTS, 3) | {"texcoord": 6}}


def read_ply(path: Path) -> Scan:
    with path.open("rb") as file:
        header = PlyData._parse_header(file)
        if "vertex" not in header:
            raise InputError("has no vertex element")
        check_count(header["vertex"].count)
        if header.text and not any(map(_is_list, header["vertex"].properties)):
            return _read_text(header, io.TextIOWrapper(file, "latin-1"))
    try:
        ply = PlyData.read(path, mmap="r", known_list_len=TRIANGLES)
    except PlyElementParseError as error:
        if error.element.name != "face":
            raise
        ply = PlyData.read(path, mmap="r")  # not every face is a triangle
    faces = None
    for name in CORNER_LISTS:
        if "face" in ply and name in ply["face"]:
            polygons = ply["face"][name]
            faces = np.array(polygons, np.int64) if polygons.ndim == 2 else _triangles(polygons)
    return Scan.from_fields(ply["vertex"].data, faces)


def _read_text(header: Any, file: Iterable[str]) -> Scan:
    """numpy parses text far faster than plyfile, and keeps the digits that "float" would lose."""
    lines = filter(str.strip, file)
    vertices, faces = None, None
    for element in header.elements:
        rows = islice(lines, element.count)
        names = [field.name for field in element.properties]
        if element.name == "vertex":
            if not element.count:
                raise InputError("has no points")
            dtype = [(name, "f8" if name.lower() in "xyz" else "f4") for name in names]
            vertices = np.loadtxt(rows, dtype, ndmin=1)
            check_whole(len(vertices), element.count)
        elif element.name == "face" and (corners := set(names) & set(CORNER_LISTS)):
            at = names.index(corners.pop())
            fields = (row.split()[at:] for row in rows)
            faces = _triangles(row[1 : 1 + int(row[0])] for row in fields)
        else:
            for _ in rows:
                pass
    assert vertices is not None
    return Scan.from_fields(vertices, faces)


def _is_list(field: Any) -> bool:
    return isinstance(field, PlyListProperty)


def _triangles(polygons: Iterable[Sequence]) -> np.ndarray:
    """Cut polygons into (F, 3) fans."""
    by_corners = defaultdict(list)
    for polygon in polygons:
        by_corners[len(polygon)].append(polygon)
    fans = [np.empty((0, 3), np.int64)]
    for corners, group in by_corners.items():
        table = np.array(group, np.int64)
        fans += [table[:, [0, last - 1, last]] for last in range(2, corners)]
    return np.vstack(fans)
