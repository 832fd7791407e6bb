"""Arrays: in memory, and in numpy's .npy and .npz files."""

from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import Scan, check_count

POINT_ARRAYS = ("points", "xyz", "pc", "point_cloud", "vertices", "coords", "coord")
COLOR_ARRAYS = ("colors", "color", "rgb")


def as_array(values: Any) -> np.ndarray:
    """From lists, a tensor, a masked array (NaN where masked) or a table that names x, y and z."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        if values.is_floating_point() and values.element_size() <= 2:  # NumPy has no bfloat16
            values = values.float()
    elif isinstance(values, np.ma.MaskedArray) and not values.dtype.names:
        values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    elif hasattr(values, "to_records") and {str(name).lower() for name in values} >= set("xyz"):
        values = values.to_records(index=False)
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError("its rows differ in length") from None


def read_npy(path: Path) -> Scan:
    return Scan.from_array(np.lib.format.open_memmap(path, "r"))


def read_npz(path: Path) -> Scan:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        shapes = {name: _stored_shape(arrays, name) for name in arrays.files}
        names = [name for name in POINT_ARRAYS if name in shapes][:1]
        names = names or [name for name, shape in shapes.items() if len(shape) > 1]
        if shapes.keys() >= set("xyz"):
            check_count(int(np.prod(shapes["x"])))
            points = np.stack([arrays[name].ravel() for name in "xyz"], 1)
        elif len(names) == 1:
            check_count(max(shapes[names[0]], default=0))
            points = arrays[names[0]]
        else:
            raise InputError(f"holds {', '.join(shapes)}: name the array of points 'points'")
        scan = Scan.from_array(points)
        for name in COLOR_ARRAYS:
            *rows, channels = shapes.get(name) or (0,)
            if channels in (3, 4) and np.prod(rows) == scan.rows == np.prod(points.shape[:-1]):
                colors = as_colors(arrays[name].reshape(scan.rows, -1)[:, :3])
                return Scan.of(points.reshape(scan.rows, -1)[:, :3], colors)
        return scan


def _stored_shape(arrays: Any, name: str) -> tuple[int, ...]:
    with arrays.zip.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            return np.lib.format.read_array_header_1_0(file)[0]
        return np.lib.format.read_array_header_2_0(file)[0]
