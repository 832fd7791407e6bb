"""One frame of a depth camera, as a scan."""

import os
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.arrays import as_array
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.frame import UNITS
from sparse_cmr3d.structures.scan import Scan, check_count

Picture: TypeAlias = str | os.PathLike | ArrayLike

FARTHEST = 100.0  # metres: no depth camera's median reading indoors


@dataclass(frozen=True)
class DepthImage:
    """A pinhole camera's depth along its axis. The camera's x is right, y down and z forward."""

    depth: Picture  # (H, W), or a 16-bit PNG; 0, NaN and 65,535 are no reading
    intrinsics: ArrayLike  # (fx, fy, cx, cy) in pixels, or the 3 x 3 or 4 x 4 camera matrix
    pose: ArrayLike | None = None  # (4, 4) camera to world, in metres
    color: Picture | None = None  # (H, W, 3) RGB, aligned with the depth; any size of that shape
    units: str | float | None = None  # of depth, or metres to one; integers are mm and floats m

    def __str__(self) -> str:
        return str(self.depth) if isinstance(self.depth, str | os.PathLike) else "the depth image"

    def to_scan(self) -> Scan:
        """Points in metres, in the world if there is a pose. Its rows are the pixels, by line."""
        given = self.depth
        # Filled with 0, not NaN: integers must stay millimetres.
        depth = _pixels(
            given.filled(0) if isinstance(given, np.ma.MaskedArray) else given
        ).squeeze()
        if depth.ndim != 2 or depth.dtype.kind not in "fiu" or depth.itemsize == 1:
            raise InputError(
                f"depth is (H, W) floats or 16-bit integers, not {depth.dtype} {depth.shape}"
            )
        check_count(depth.size)
        valid = np.isfinite(depth) & (depth > 0) & (depth != 65535)
        if not valid.any():
            raise InputError("no pixel has a depth")
        z = np.where(valid, depth, 0).astype(float) * self._unit(depth)
        if self.units is None and (median := np.median(z[valid])) > FARTHEST:
            raise InputError(f"the median depth is {median:,.0f} m: give DepthImage its units")

        v, u = np.indices(depth.shape)
        rays = np.stack([u, v, np.ones_like(u)], -1) @ np.linalg.inv(self._matrix(depth)).T
        pose = self._pose()
        points = (rays * z[..., None]).reshape(-1, 3) @ pose[:3, :3].T + pose[:3, 3]
        scan = Scan.of(points, self._colors(depth), valid=valid.ravel())
        return replace(scan, scale=(1.0, 1.0, 1.0), camera=pose)

    def _unit(self, depth: np.ndarray) -> float:
        if self.units is None:
            return UNITS["m" if depth.dtype.kind == "f" else "mm"]
        unit = UNITS.get(self.units) if isinstance(self.units, str) else self.units
        if not (isinstance(unit, Real) and 0 < unit < np.inf):
            raise InputError(f"units is {self.units!r}: give {', '.join(UNITS)} or metres to one")
        return float(unit)

    def _matrix(self, depth: np.ndarray) -> np.ndarray:
        matrix = _numbers(self.intrinsics, "intrinsics")
        if matrix.shape == (4,):
            fx, fy, cx, cy = matrix
            matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        if matrix.shape not in ((3, 3), (3, 4), (4, 4)):
            raise InputError(f"intrinsics are (fx, fy, cx, cy) or 3 x 3, not shape {matrix.shape}")
        matrix = matrix[:3, :3]
        if not matrix[:2, 2].any():  # stored by columns, as ARKit and Open3D's JSON do
            matrix = matrix.T
        if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
            raise InputError("the intrinsics need finite numbers and positive focal lengths")
        (cx, cy), (height, width) = matrix[:2, 2], depth.shape
        if not (0.25 < cx / width < 0.75 and 0.25 < cy / height < 0.75):
            raise InputError(
                f"the intrinsics put the centre at ({cx:g}, {cy:g}), far from that of "
                f"{width} x {height} pixels: scale them to the depth image's size"
            )
        return matrix

    def _pose(self) -> np.ndarray:
        pose = np.eye(4) if self.pose is None else _numbers(self.pose, "pose")
        if pose.shape == (3, 4):
            pose = np.vstack([pose, [0, 0, 0, 1]])
        if not (
            pose.shape == (4, 4)
            and np.isfinite(pose).all()
            and np.allclose(pose[3], [0, 0, 0, 1], atol=1e-3)
            and np.allclose(pose[:3, :3] @ pose[:3, :3].T, np.eye(3), atol=0.02)
            and np.linalg.det(pose[:3, :3]) > 0
        ):
            raise InputError("the pose is a 4 x 4 rotation and shift, whose last row is 0 0 0 1")
        return pose

    def _colors(self, depth: np.ndarray) -> np.ndarray | None:
        if self.color is None:
            return None
        color = _pixels(self.color, "RGB")
        if color.ndim != 3 or color.shape[2] not in (3, 4):
            raise InputError(f"color is (H, W, 3), not shape {color.shape}")
        steps = np.divide(color.shape[:2], depth.shape)
        if not np.isclose(steps[0], steps[1], rtol=0.02):
            raise InputError(f"color of {color.shape[:2]} is not aligned to depth of {depth.shape}")
        v, u = ((np.indices(depth.shape) + 0.5) * steps[:, None, None]).astype(int)
        return as_colors(color[v, u, :3].reshape(-1, 3))


def _numbers(values: ArrayLike, name: str) -> np.ndarray:
    array = as_array(values)
    if array.dtype.kind not in "fiu":
        raise InputError(f"give the {name} as numbers, not as a {type(values).__name__}")
    return array.astype(float)


def _pixels(picture: Picture, mode: str | None = None) -> np.ndarray:
    if not isinstance(picture, str | os.PathLike):
        return as_array(picture)
    try:
        with Image.open(Path(picture).expanduser()) as image:
            return np.asarray(image.convert(mode) if mode else image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {picture}: {error}") from None
