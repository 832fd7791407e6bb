"""STL files, binary and text."""

from pathlib import Path

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.scan import Scan, check_count, check_whole

HEADER, TRIANGLE = 84, 50  # bytes, in a binary file


def read_stl(path: Path) -> Scan:
    """Each triangle has three vertices of its own, as in the file."""
    import trimesh

    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(512)
        file.seek(max(0, size - 512))
        tail = file.read()
    if b"\0" in head:  # a binary file may begin with "solid" too
        count = int.from_bytes(head[HEADER - 4 : HEADER], "little")
        check_whole(max(0, size - HEADER) // TRIANGLE, count, "triangles")
        check_count(3 * count)
    elif b"endsolid" not in tail.lower():
        raise InputError("is cut short, or no STL: it does not end with 'endsolid'")
    parts = trimesh.load_scene(path, "stl", process=False).geometry.values()
    points = np.vstack([np.empty((0, 3)), *(part.vertices for part in parts)])
    return Scan.of(points, faces=np.arange(len(points)).reshape(-1, 3))
