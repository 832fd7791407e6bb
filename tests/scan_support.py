"""Rooms of known boxes, files to hold them, and a detector that needs no training."""

from functools import cache

import numpy as np
import torch
from plyfile import PlyData, PlyElement
from scipy import ndimage
from training_support import TINY

from sparse_cmr3d import Detector
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.structures.detections import Prediction

# A table and three seats, clear of the walls of a room of 5 by 4 metres.
FURNITURE = np.array(
    [
        [1.6, 1.3, 0.375, 1.6, 0.8, 0.75, 0],
        [1.2, 2.8, 0.225, 0.5, 0.6, 0.45, 0],
        [2.6, 2.9, 0.225, 0.6, 0.5, 0.45, 0],
        [3.9, 1.6, 0.225, 0.5, 0.7, 0.45, 0],
    ]
)
LABELS = ["table", "seat", "seat", "seat"]

# Rotations, written out, that take z to each axis.
TO_UP = {
    "z": np.eye(3),
    "y": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "x": np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]]),
    "-z": np.array([[1, 0, 0], [0, -1, 0], [0, 0, -1]]),
    "-y": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "-x": np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]]),
}


def turn(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def shell(box, rng, density, top=True, bottom=False):
    faces = []
    for axis, side in [(0, -1), (0, 1), (1, -1), (1, 1)] + [(2, 1)] * top + [(2, -1)] * bottom:
        shares = rng.uniform(-0.5, 0.5, (int(density * box[3:6].prod() / box[3 + axis]), 3))
        shares[:, axis] = side / 2
        faces.append(box[:3] + shares * box[3:6])
    return np.vstack(faces)


def room(size=(5, 4, 2.5), furniture=FURNITURE, density=220, ceiling=False, seed=0):
    """Metres, z up, with a corner at the origin."""
    rng = np.random.default_rng(seed)
    walls = shell(np.r_[np.divide(size, 2), size], rng, density, ceiling, bottom=True)
    points = np.vstack([walls, *(shell(box, rng, density) for box in furniture)])
    return rng.permutation(points + rng.normal(0, 0.003, points.shape))


def save_ply(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.rec.fromarrays(points.T, names="x,y,z")
    PlyData([PlyElement.describe(table, "vertex")]).write(path)
    return path


def find_lumps(samples):
    """In a network's place: a box around each lump of points that stands on the floor, alone."""
    points, heights = samples[0].points, samples[0].features[:, 0]
    raised, heights = points[heights > 0.08], heights[heights > 0.08]
    cells = ((raised[:, :2] - raised[:, :2].min(0)) / 0.15).astype(int)
    plan = np.zeros(cells.max(0) + 1, bool)
    plan[*cells.T] = True
    lumps, count = ndimage.label(plan, np.ones((3, 3)))
    boxes, scores = torch.ones(1, count, 7), torch.zeros(1, count, 2)
    for number in range(count):
        own = lumps[*cells.T] == number + 1
        low, high, height = raised[own].min(0), raised[own].max(0), heights[own].max()
        low[2] = high[2] - height
        boxes[0, number] = torch.tensor([*(low + high) / 2, *(high - low), 0])
        scores[0, number, int(height < 0.6)] = 0.99 if height < 1.2 else 0.01  # walls are taller
    return torch.from_numpy(points)[None], [Prediction(boxes, scores.amax(-1), scores)]


@cache
def lump_detector():
    config = compose(*TINY, "model=votenet", "input.points=40000")
    detector = Detector(ModelFile.create(config, ("table", "seat"), [[1.0] * 3] * 2), "cpu")
    detector.predictor = find_lumps
    return detector


def in_order(boxes):
    """Sorted by the centres' x + y / 10, which separates those of `FURNITURE`."""
    return boxes[np.argsort(boxes[:, 0] + boxes[:, 1] / 10)]
