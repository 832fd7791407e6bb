"""Box geometry. A box is ``(cx, cy, cz, dx, dy, dz, yaw)``, yaw counter-clockwise about +z."""

import numpy as np

# The bottom ring of corners, then the top ring, and the pairs of them that edges join.
CORNERS = tuple((x, y, z) for z in (-1, 1) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
CORNER_PAIRS = tuple(
    pair for i in range(4) for pair in ((i, (i + 1) % 4), (i + 4, (i + 1) % 4 + 4), (i, i + 4))
)
MARGIN = 1e-4  # keeps a fitted box's outermost points inside it after rounding to float32


def turned(vectors: np.ndarray, yaw: np.ndarray | np.floating | float) -> np.ndarray:
    """(..., 3) vectors, each turned about +z by its (...) yaw."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.stack([x * cos - y * sin, x * sin + y * cos, z], -1)


def corners(boxes: np.ndarray) -> np.ndarray:
    """(K, 7) -> (K, 8, 3), in the order of `CORNERS`."""
    offsets = np.array(CORNERS, boxes.dtype) * boxes[:, None, 3:6] / 2
    return boxes[:, None, :3] + turned(offsets, boxes[:, 6:])


def fit_boxes(points: np.ndarray, instances: np.ndarray, yaws: np.ndarray) -> np.ndarray:
    """(K, 7) float32: the extent of each of K instances' points, along its own one of ``yaws``.

    ``instances`` is (N,), with -1 for a point of none. An instance with no point gets NaN.
    """
    rows = np.flatnonzero(instances >= 0)
    owners = instances[rows]
    x, y, z = points[rows, :3].T.astype(float)
    cos, sin = np.cos(yaws)[owners], np.sin(yaws)[owners]
    low, high = np.full((3, len(yaws)), np.inf), np.full((3, len(yaws)), -np.inf)
    for axis, values in enumerate((x * cos + y * sin, y * cos - x * sin, z)):
        np.minimum.at(low[axis], owners, values)
        np.maximum.at(high[axis], owners, values)
    low[low > high] = np.nan
    center, size = turned((low + high).T / 2, yaws), (high - low).T + MARGIN
    return np.column_stack([center, size, yaws]).astype(np.float32)
