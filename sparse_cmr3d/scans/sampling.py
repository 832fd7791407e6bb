"""Thinning points, filling between them, and sampling meshes.

Random choices follow from hashes of positions, so results do not depend on a file's order.
"""

import numpy as np
from scipy.spatial import KDTree

from sparse_cmr3d.structures.scan import Scan, chunks

BITS = 21  # of a voxel's key, for each axis
MOST_SAMPLES = 20_000_000
# Steps that fill the unit square evenly: the inverse powers of the plastic number.
STEPS = np.array([0.7548776662466927, 0.5698402909980532])
RING = 12  # neighbours that a sparse scan is filled between
# Metres to the last of them. Filling only blurs a denser scan, and would invent a sparser one.
FILLED_RINGS = 0.14, 0.4
ROOM_DENSITY = 700  # points to a square metre, about what models are trained on


def scramble(keys: np.ndarray) -> np.ndarray:
    """64-bit values -> uint64 hashes, one to one (SplitMix64's output function)."""
    keys = keys.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def chance(points: np.ndarray) -> np.ndarray:
    """(N, 3) float64 -> (N,) numbers spread evenly from 0 to 1."""
    x, y, z = points.view(np.uint64).T
    return scramble(scramble(scramble(x) ^ y) ^ z) * 2.0**-64


def thin(points: np.ndarray, count: int) -> np.ndarray:
    """About ``count`` of (N, 3) float64 points; all of them if there are no more."""
    if len(points) <= count:
        return points
    parts = (points[rows] for rows in chunks(len(points)))
    kept = np.vstack([part[chance(part) < count / len(points)] for part in parts])
    return kept if len(kept) else points.min(0, keepdims=True)  # copies of a very few points


def voxel_keys(points: np.ndarray, size: float) -> np.ndarray:
    """(N, 3) -> (N,) int64. Voxels are centred on the origin; those out of range share the rim."""
    half = 1 << (BITS - 1)
    x, y, z = (points / size + (half + 0.5)).clip(0, 2 * half - 1).astype(np.int64).T
    return (x << 2 * BITS) | (y << BITS) | z


def sum_by_key(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N,) keys and (N, C) values -> the distinct keys, and the (V, C) sums of their rows."""
    distinct, slots = np.unique(keys, return_inverse=True)
    return distinct, np.stack([np.bincount(slots, column) for column in values.T], 1)


def voxel_means(points: np.ndarray, size: float) -> np.ndarray:
    """The mean of the points in each voxel, in a random order."""
    keys, sums = sum_by_key(voxel_keys(points, size), np.c_[points, np.ones(len(points))])
    return (sums[:, :3] / sums[:, 3:])[scramble(keys).argsort()]


def fill(rows: np.ndarray) -> np.ndarray:
    """Shuffled (N, 3+) rows, in metres: as they are or, if sparse, with more between neighbours."""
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
    return rng.permutation(np.vstack([rows, between]))


def face_areas(scan: Scan) -> np.ndarray:
    assert scan.faces is not None
    areas = np.empty(len(scan.faces))
    for rows in chunks(len(areas)):
        a, b, c = scan.points[scan.faces[rows].T]
        areas[rows] = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    return areas


def sample_faces(scan: Scan, *, count: float = MOST_SAMPLES, spacing: float = 0.0) -> Scan:
    """Points spread evenly over a mesh: ``count`` of them, or fewer to keep them ``spacing`` apart.

    A scan with no faces is returned as it is. Vertices that are in no face are kept.
    """
    if scan.faces is None or not (areas := face_areas(scan)).any():
        return scan
    area_each = max(areas.sum() / count, spacing**2)
    start = chance(scan.points[scan.faces.T].sum(0))
    numbers = (areas / area_each + start).astype(np.int64)
    face = np.repeat(np.arange(len(areas)), numbers)
    loose = np.bincount(scan.faces.ravel(), minlength=len(scan.points)) == 0
    points = [scan.points[loose]]
    colors = [] if scan.colors is None else [scan.colors[loose]]
    first = numbers.cumsum() - numbers
    for rows in chunks(len(face)):
        part = face[rows]
        step = np.arange(len(part)) + rows.start - first[part] + start[part] * 1e6
        along, across = (step[:, None] * STEPS % 1).T
        reach = np.sqrt(along)
        weights = np.stack([1 - reach, reach * (1 - across), reach * across], 1)
        corners = scan.faces[part]
        points.append(np.einsum("nk,nkc->nc", weights, scan.points[corners]))
        if scan.colors is not None:
            colors.append(
                np.einsum("nk,nkc->nc", weights, scan.colors[corners]).round().astype("u1")
            )
    sampled = np.vstack(points)
    return Scan(sampled, np.vstack(colors) if colors else None) if len(sampled) else scan
