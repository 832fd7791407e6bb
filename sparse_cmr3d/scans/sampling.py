"""Points in another frame, on a mesh's faces, and between those of a sparse scan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.structures.scan import Scan, chunks

# Steps that fill the unit square evenly: the inverse powers of the plastic number.
STEPS = np.array([0.7548776662466927, 0.5698402909980532])
RING = 12  # neighbours that a sparse scan is filled between
# Metres to the last of them. Filling only blurs a denser scan, and would invent a sparser one.
FILLED_RINGS = 0.14, 0.4
ROOM_DENSITY = 700  # points to a square metre, about what models are trained on
NO_COLORS = np.empty((0, 3), np.uint8)


class Moved(NamedTuple):
    rows: np.ndarray  # (N, 3) float32; or (N, 6), with colours from 0 to 1
    mean: np.ndarray  # (3,) float64


def move(
    points: np.ndarray,
    origin: np.ndarray,
    matrix: np.ndarray,
    bounds: np.ndarray,
    colors: np.ndarray | None = None,
) -> Moved:
    """``matrix @ (point - origin)``, for those of (N, 3) points that land within (2, 3) bounds.

    Rows of 0, 0, 0 are left out: scanners write them where nothing came back, and arrays are padded
    with them.
    """
    rows, total = np.empty((len(points), 3 if colors is None else 6), np.float32), np.zeros(3)
    points = np.ascontiguousarray(points, np.float64)
    colors = NO_COLORS if colors is None else np.ascontiguousarray(colors)
    count = _move(points, colors, np.vstack([matrix, origin, bounds]), rows, total)
    return Moved(rows[:count], total / max(count, 1))


@kernel
def _move(
    points: np.ndarray, colors: np.ndarray, m: np.ndarray, rows: np.ndarray, total: np.ndarray
) -> int:
    count, sum_x, sum_y, sum_z = 0, 0.0, 0.0, 0.0
    for row in range(len(points)):
        if points[row, 0] == 0 and points[row, 1] == 0 and points[row, 2] == 0:
            continue
        a, b, c = points[row, 0] - m[3, 0], points[row, 1] - m[3, 1], points[row, 2] - m[3, 2]
        x = m[0, 0] * a + m[0, 1] * b + m[0, 2] * c
        y = m[1, 0] * a + m[1, 1] * b + m[1, 2] * c
        z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c
        if m[4, 0] <= x <= m[5, 0] and m[4, 1] <= y <= m[5, 1] and m[4, 2] <= z <= m[5, 2]:
            rows[count, 0], rows[count, 1], rows[count, 2] = x, y, z
            for channel in range(rows.shape[1] - 3):
                rows[count, 3 + channel] = colors[row, channel] * (1 / 255)
            count, sum_x, sum_y, sum_z = count + 1, sum_x + x, sum_y + y, sum_z + z
    total[0], total[1], total[2] = sum_x, sum_y, sum_z
    return count


def face_areas(scan: Scan, matrix: np.ndarray) -> np.ndarray:
    """(F,) after the (3, 3) matrix is applied; none if the scan is no mesh."""
    if scan.faces is None:
        return np.empty(0)
    areas = np.empty(len(scan.faces))
    for rows in chunks(len(areas)):
        a, b, c = scan.points[scan.faces[rows].T]
        areas[rows] = np.linalg.norm(np.cross((b - a) @ matrix.T, (c - a) @ matrix.T), axis=1) / 2
    return areas


def surface(scan: Scan, samples: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
    """A scan's points and colours, a part at a time.

    A mesh gives points spread evenly over each face, as many as its entry in (F,) ``samples``
    rounded up, and the vertices that are in no face.
    """
    if scan.faces is None or not samples.any():
        for rows in chunks(len(scan.points)):
            yield scan.points[rows], None if scan.colors is None else scan.colors[rows]
        return
    loose = np.bincount(scan.faces.ravel(), minlength=len(scan.points)) == 0
    yield scan.points[loose], None if scan.colors is None else scan.colors[loose]
    ends = np.ceil(samples).astype(np.int64).cumsum()
    starts = np.append(0, ends)
    for rows in chunks(ends[-1]):
        numbers = np.arange(rows.start, min(rows.stop, ends[-1]))
        face = np.searchsorted(ends, numbers, "right")
        # A face's first sample is its centroid.
        along, across = ((numbers - starts[face]) * STEPS[:, None] + [[4 / 9], [0.5]]) % 1
        reach = np.sqrt(along)
        weights = np.stack([1 - reach, reach * (1 - across), reach * across], 1)
        corners, colors = scan.faces[face], None
        if scan.colors is not None:
            colors = np.einsum("nk,nkc->nc", weights, scan.colors[corners]).round().astype("u1")
        yield np.einsum("nk,nkc->nc", weights, scan.points[corners]), colors


def scramble(keys: np.ndarray) -> np.ndarray:
    """64-bit values -> uint64 hashes, one to one (SplitMix64's output function)."""
    keys = keys.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def fill(rows: np.ndarray) -> np.ndarray:
    """Shuffled (N, 3+) rows, in metres: as they are or, if sparse, with more between neighbours."""
    from scipy.spatial import KDTree

    tree = KDTree(rows[:, :3], balanced_tree=False, compact_nodes=False)
    typical = np.median(tree.query(rows[:1000, :3], [RING + 1])[0])
    if not FILLED_RINGS[0] < typical < FILLED_RINGS[1]:
        return rows
    distance, ring = tree.query(rows[:, :3], RING + 1)  # the first is the point itself
    each = round(ROOM_DENSITY * np.pi * typical**2 / RING) - 1
    own = np.flatnonzero(distance[:, -1] < FILLED_RINGS[1]).repeat(each)
    rng = np.random.default_rng(0)
    corners = np.c_[own, ring[own[:, None], rng.integers(1, RING + 1, (len(own), 2))]]
    between = np.einsum("nk,nkc->nc", rng.dirichlet((1, 1, 1), len(own)), rows[corners])
    return rng.permutation(np.vstack([rows, between], dtype=rows.dtype))
