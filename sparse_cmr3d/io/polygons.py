"""Cutting a mesh's polygons into triangles."""

import numpy as np

MOST_CORNERS = 2000  # of a concave polygon whose outline is followed; the time is quadratic


def triangulate(points: np.ndarray, sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Polygons of (P,) sizes, whose corners index (N, 3) points one after another -> (F, 3)."""
    corners = corners.astype(np.int64, copy=False)
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    starts = np.cumsum(sizes, dtype=np.int64) - sizes
    triangles = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes >= 3]).tolist():
        polygons = corners[starts[sizes == size, None] + np.arange(size)]
        fans = polygons[:, [[0, last - 1, last] for last in range(2, size)]]
        if 3 < size <= MOST_CORNERS:
            # Where a fan leaves the outline, as over an L-shaped floor, a triangle is turned over.
            a, b, c = (points.take(fans[..., corner], 0, mode="clip") for corner in range(3))
            areas = np.cross(b - a, c - a)
            normals = areas.sum(1)
            for row in np.flatnonzero((np.einsum("ptk,pk->pt", areas, normals) < 0).any(1)):
                outline = points.take(polygons[row], 0, mode="clip")
                fans[row] = polygons[row][_clip_ears(outline, normals[row])]
        triangles.append(fans.reshape(-1, 3))
    return np.vstack(triangles)


def _clip_ears(outline: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """(n, 3) corners, counter-clockwise about the normal -> (n - 2, 3) indices into them."""
    axis = np.abs(normal).argmax()
    flat = outline[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * outline[:, (axis + 2) % 3]
    ring, ears, misses = list(range(len(flat))), [], 0
    while len(ring) > 3 and misses < len(ring):
        ear = flat[ring[:3]]
        others = flat[ring[3:]]
        others = others[(others[:, None] != ear).all(1)]  # a cut to a hole repeats its corners
        edges = np.roll(ear, -1) - ear
        inside = ((edges.conj() * (others[:, None] - ear)).imag >= 0).all(1)
        if (edges[0].conj() * edges[1]).imag >= 0 and not inside.any():
            ears.append(ring[:3])
            del ring[1]
            misses = 0
        else:
            misses += 1
        ring.append(ring.pop(0))
    return np.array(ears + [[ring[0], *ring[last - 1 : last + 1]] for last in range(2, len(ring))])
