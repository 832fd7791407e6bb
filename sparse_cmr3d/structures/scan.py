"""A scan as its file holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.structures.colors import as_colors, find_colors

MAX_POINTS = 200_000_000
FEWEST_POINTS = 30  # that an object can be found in
MANY_COLUMNS = 100  # more likely points or pixels than the values of one point
CHUNK = 1 << 21  # points worked on at a time, which bounds the size of temporaries
LEAST_OPACITY = 0.2  # of a Gaussian splat that is part of a surface
HARMONIC_0 = 0.28209479  # the constant spherical harmonic, by which splats store their colour
NO_RETURN = 1e30  # some scanners write the largest float where they measured nothing


@dataclass(frozen=True)
class Scan:
    """In the file's own frame and units."""

    points: np.ndarray  # (N, 3) float64, finite
    colors: np.ndarray | None = None  # (N, 3) uint8
    faces: np.ndarray | None = None  # (F, 3) indices into the points, if the scan is a mesh
    dropped: int = 0  # rows that were not finite
    kept: np.ndarray | None = None  # (rows,) which rows of the input are points; None if all are
    up: str | None = None  # the axis that the file says is up, such as "y"
    scale: tuple[float, float, float] | None = None  # what it says a unit is along each, in metres
    camera: np.ndarray | None = None  # (4, 4) camera to scan, if the scan is one depth image

    @property
    def rows(self) -> int:
        """How many rows the input has, with those that gave no point."""
        return len(self.points if self.kept is None else self.kept)

    def to_rows(self, values: np.ndarray, fill: int = -1) -> np.ndarray:
        """(N,) a value for each point -> (rows,), with ``fill`` where a row gave no point."""
        if self.kept is None:
            return values
        result = np.full(self.rows, fill, values.dtype)
        result[self.kept] = values
        return result

    @classmethod
    def of(
        cls,
        points: np.ndarray,
        colors: np.ndarray | None = None,
        faces: np.ndarray | None = None,
        valid: np.ndarray | None = None,
    ) -> Self:
        """Keep the finite rows of (N, 3) points, but for those that the file says are not valid."""
        points = np.ascontiguousarray(points, np.float64)
        finite = np.zeros(len(points), bool)
        for rows in chunks(len(points)):
            x, y, z = (np.abs(points[rows]) < NO_RETURN).T
            finite[rows] = x & y & z
        if not finite.any():
            raise InputError("has no finite points" if len(points) else "has no points")
        if faces is not None and len(faces) == 0:
            faces = None
        if faces is not None and not 0 <= faces.min() <= faces.max() < len(points):
            raise InputError("a face refers to a vertex that does not exist")
        if colors is not None and (colors.max() == 0 or colors.min() == 255):
            colors = None  # black or white is written where there is no colour
        keep = finite if valid is None else finite & valid
        if not keep.any():
            raise InputError("marks every point as invalid, withheld, noise or transparent")
        dropped = np.count_nonzero(~finite if valid is None else ~finite & valid)
        return cls(points, colors, faces, int(dropped)).select(keep)

    @classmethod
    def from_array(cls, array: np.ndarray) -> Self:
        """From (N, 3+) rows of x, y, z and perhaps colour, an (H, W, 3+) image, or named fields."""
        if array.dtype.names:
            return cls.from_fields(array.reshape(-1))
        if array.ndim == 3 and len(array) == 1:
            array = array[0]
        if array.ndim == 2 and 3 <= len(array) <= 9 and array.shape[1] >= MANY_COLUMNS:
            array = array.T
        if array.ndim not in (2, 3) or array.shape[-1] < 3 or array.dtype.kind not in "fiu":
            raise InputError(
                f"expected numbers of shape (N, 3) or wider, not {array.dtype} {array.shape}"
            )
        check_count(array.size // array.shape[-1])
        if array.ndim == 3 and array.shape[1] > 8192 and 1 < len(array) <= 64:
            raise InputError(f"shape {array.shape} is a batch of scans: give them one at a time")
        if array.shape[-1] >= MANY_COLUMNS and array.size < 10 * array.shape[-1] ** 2:
            raise InputError(
                f"shape {array.shape} is not rows of x, y and z: put the coordinates last, "
                "or give a depth image as a DepthImage"
            )
        array = array.reshape(-1, array.shape[-1])
        red = find_colors(array[:: 1 + len(array) // 2000, 3:])
        return cls.of(array[:, :3], None if red is None else as_colors(array[:, 3 + red : 6 + red]))

    @classmethod
    def from_fields(cls, table: np.ndarray, faces: np.ndarray | None = None) -> Self:
        """From a structured array, by the names of its fields."""
        check_count(len(table))
        colors, valid = None, None
        for names in ("red", "green", "blue"), ("r", "g", "b"):
            if (values := _columns(table, *names)) is not None:
                colors = as_colors(values)
        for name in "rgb", "rgba":
            if (values := _columns(table, name)) is not None and values.itemsize == 4:
                # PCL packs a colour into one field.
                colors = values.astype(values.dtype.newbyteorder("<")).view(np.uint8)[:, 2::-1]
        harmonics, opacity = (
            _columns(table, "f_dc_0", "f_dc_1", "f_dc_2"),
            _columns(table, "opacity"),
        )
        if harmonics is not None:
            colors = as_colors((0.5 + HARMONIC_0 * harmonics).clip(0, 1))
        if opacity is not None:
            is_splat = harmonics is not None or _columns(table, "scale_0") is not None
            if is_splat or opacity.min() < 0:  # a logit
                valid = opacity[:, 0] >= np.log(LEAST_OPACITY / (1 - LEAST_OPACITY))
        return cls.of(positions(table), colors, faces, valid)

    def without_zeros(self) -> Self:
        """Scanners write 0, 0, 0 where nothing came back, and arrays are padded with it."""
        measured = np.asarray(self.points.any(1))
        if self.faces is not None or not 1 < np.sum(~measured) < len(self.points):
            return self
        return self.select(measured)

    def select(self, keep: np.ndarray) -> Self:
        """The points where (N,) ``keep`` is true, and the faces between them."""
        if keep.all():
            return self
        faces = self.faces
        if faces is not None:
            faces = (keep.cumsum() - 1)[faces[keep[faces].all(1)]]
        return replace(
            self,
            points=self.points[keep],
            colors=None if self.colors is None else self.colors[keep],
            faces=faces if faces is not None and len(faces) else None,
            kept=self.to_rows(keep, False),
        )


def positions(table: np.ndarray) -> np.ndarray:
    """(N, 3) float64 from a structured array."""
    points = _columns(table, "x", "y", "z", dtype=np.float64)
    if points is None:
        raise InputError(f"needs fields x, y and z, and has {', '.join(table.dtype.names or ())}")
    return points


def _columns(table: np.ndarray, *names: str, dtype: type | None = None) -> np.ndarray | None:
    fields = {name.lower().removeprefix("diffuse_"): name for name in table.dtype.names or ()}
    if not fields.keys() >= set(names):
        return None
    return np.stack([table[fields[name]] for name in names], 1, dtype=dtype)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the scan's name before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{source}: {error}",)
        raise


def check_count(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"has {count:,} points; the limit is {MAX_POINTS:,}: thin or split it")


def check_whole(found: int, promised: int, things: str = "points") -> None:
    if found < promised:
        raise InputError(f"is cut short: it has {found:,} of its {promised:,} {things}")


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))
