"""Points to pixels with a depth buffer: a scatter plot is slower, and shows no surfaces."""

import numpy as np

NOWHERE = -1
WIDEST_POINT = 0.07  # its radius in metres


def render(
    pixels: np.ndarray,
    nearness: np.ndarray,
    colors: np.ndarray,
    width: int,
    height: int,
    scale: float,
) -> np.ndarray:
    """A (height, width, 4) uint8 image of points on white, its first row at the bottom.

    ``pixels`` is (N, 2), ``nearness`` (N,) metres towards the eye, ``colors`` (N, 3) from 0 to 1.
    ``scale`` is pixels to a metre.
    """
    column, row = np.floor(pixels).astype(np.intp).T
    seen = np.flatnonzero((column >= 0) & (column < width) & (row >= 0) & (row < height))
    if len(seen) == 0:
        return np.full((height, width, 4), 255, np.uint8)
    seen = seen[np.argsort(nearness[seen])]
    column, row = column[seen], row[seen]

    # Ranked from far to near, the point that shows in a pixel is the highest to reach it.
    ranks = np.full(height * width, NOWHERE, np.int32)
    np.maximum.at(ranks, row * width + column, np.arange(len(seen), dtype=np.int32))
    radius = max(1, min(_radius(column, row), round(WIDEST_POINT * scale)))
    ranks = _spread(ranks.reshape(height, width), radius)

    # The background comes last in both tables, where `NOWHERE` finds it.
    depths = np.append(nearness[seen], nearness[seen[0]]).astype(np.float32).take(ranks)
    table = np.full((len(seen) + 1, 4), 255, np.uint8)
    table[:-1, :3] = 255 * colors[seen]
    image = table.take(ranks, 0)
    light = np.where(ranks == NOWHERE, np.float32(1), _light(depths, radius + 2))
    for band in range(3):
        image[..., band] = image[..., band] * light
    return image


def _radius(column: np.ndarray, row: np.ndarray) -> int:
    """How far to spread each point for surfaces to close, from the area that the points cover."""
    tile = 16
    counts = np.bincount(row // tile * (column.max() // tile + 1) + column // tile)
    spacing = tile / np.sqrt(np.median(counts[counts > 0]))
    return min(round(1.5 * spacing), 6)


def _spread(ranks: np.ndarray, radius: int) -> np.ndarray:
    """Grow each pixel to an octagon, by a cross and a square in turn."""
    for step in range(radius):
        grown = ranks.copy()
        np.maximum(grown[1:], ranks[:-1], out=grown[1:])
        np.maximum(grown[:-1], ranks[1:], out=grown[:-1])
        source = grown.copy() if step % 2 else ranks
        np.maximum(grown[:, 1:], source[:, :-1], out=grown[:, 1:])
        np.maximum(grown[:, :-1], source[:, 1:], out=grown[:, :-1])
        ranks = grown
    return ranks


def _light(depths: np.ndarray, reach: int) -> np.ndarray:
    """Darken what lies behind its neighbours, which outlines shapes without needing normals."""
    height, width = depths.shape
    padded = np.pad(depths, reach, "edge")
    shadow = np.zeros_like(depths)
    for top, left in ((0, reach), (2 * reach, reach), (reach, 0), (reach, 2 * reach)):
        shadow += (padded[top : top + height, left : left + width] - depths).clip(0.03, 0.3) - 0.03
    return 1 / (1 + 0.9 * shadow)
