"""Buildings made of planes, whose storeys and rooms are known on paper."""

import numpy as np

from sparse_cmr3d.structures.detections import Detections

SPACING = 0.05


def plane(corner, u, v):
    """A jittered grid of points."""
    counts = [max(1, round(np.linalg.norm(side) / SPACING)) for side in (u, v)]
    rng = np.random.default_rng(counts)
    cells = np.indices(counts).reshape(2, -1).T
    shares = (cells + rng.uniform(0.3, 0.7, cells.shape)) / counts
    return corner + shares @ np.array([u, v], float) + rng.normal(0, 0.003, (len(cells), 3))


def slab(x0, y0, x1, y1, z):
    return plane((x0, y0, z), (x1 - x0, 0, 0), (0, y1 - y0, 0))


def wall(x0, y0, x1, y1, low, high):
    return plane((x0, y0, low), (x1 - x0, y1 - y0, 0), (0, 0, high - low))


def walls(x0, y0, x1, y1, low, high):
    ends = (x0, y0, x1, y0), (x1, y0, x1, y1), (x0, y1, x1, y1), (x0, y0, x0, y1)
    return np.vstack([wall(*end, low, high) for end in ends])


def block(x0, y0, x1, y1, low, high):
    return np.vstack([walls(x0, y0, x1, y1, low, high), slab(x0, y0, x1, y1, high)])


def without(points, x0, y0, x1, y1, low=-np.inf, high=np.inf):
    return points[((points < (x0, y0, low)) | (points > (x1, y1, high))).any(1)]


def standing(points, x0, y0, x1, y1, low, high):
    """With a block that hides the floor under it."""
    hidden = without(points, x0, y0, x1, y1, low - 0.05, high)
    return np.vstack([hidden, block(x0, y0, x1, y1, low, high)])


def room(x0=0, y0=0, x1=5, y1=4, floor=0.0, height=2.6, ceiling=True):
    """With a desk and a cupboard."""
    points = [slab(x0, y0, x1, y1, floor), walls(x0, y0, x1, y1, floor, floor + height)]
    points = np.vstack(points + [slab(x0, y0, x1, y1, floor + height)] * ceiling)
    points = standing(points, x0 + 0.5, y0 + 0.5, x0 + 1.7, y0 + 1.1, floor, floor + 0.75)
    return standing(points, x1 - 1, y1 - 0.5, x1, y1, floor, floor + min(1.9, height))


def scan(*parts):
    return np.vstack(parts).astype(np.float32)


def boxes_at(*centers):
    return np.c_[np.array(centers, float), np.full((len(centers), 3), 0.4), np.zeros(len(centers))]


def detections(boxes, labels=0, scores=0.9, classes=("a", "b", "c")):
    boxes = np.array(boxes, np.float32).reshape(-1, 7)
    scores = np.broadcast_to(np.float32(scores), len(boxes))
    one_hot = np.eye(len(classes), dtype=np.float32)[np.broadcast_to(labels, len(boxes))]
    return Detections(boxes, scores, one_hot * scores[:, None], classes)
