"""numpy's .npy and .npz files."""

from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count

POINT_ARRAYS = ("points", "xyz", "pc", "point_cloud", "vertices", "coords", "coord")
COLOR_ARRAYS = ("colors", "color", "rgb")


def read_npy(path: Path) -> Scan:
    return Scan.from_array(np.lib.format.open_memmap(path, "r"))


def read_npz(path: Path) -> Scan:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        shapes = {name: _stored_shape(arrays, name) for name in arrays.files}
        names = [name for name in POINT_ARRAYS if name in shapes][:1]
        names = names or [name for name, shape in shapes.items() if len(shape) > 1]
        if shapes.keys() >= set("xyz"):
            check_count(int(np.prod(shapes["x"])))
            return Scan.of(np.stack([arrays[name].ravel() for name in "xyz"], 1))
        if len(names) != 1:
            raise InputError(f"holds {', '.join(shapes)}: name the array of points 'points'")
        check_count(max(shapes[names[0]], default=0))
        scan = Scan.from_array(arrays[names[0]])
        for name in COLOR_ARRAYS:
            if len(shapes[names[0]]) == 2 and shapes.get(name) == (shapes[names[0]][0], 3):
                return Scan.of(arrays[names[0]][:, :3], as_colors(arrays[name]))
        return scan


def _stored_shape(arrays: Any, name: str) -> tuple[int, ...]:
    with arrays.zip.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            return np.lib.format.read_array_header_1_0(file)[0]
        return np.lib.format.read_array_header_2_0(file)[0]
