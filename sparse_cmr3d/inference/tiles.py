"""Counting each object once, though it is seen in several tiles or as several classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from sparse_cmr3d.inference.suppression import (
    LEAST_THICKNESS,
    OTHER_CLASS_IOU,
    SAME_CLASS_IOU,
    distinct,
)
from sparse_cmr3d.ops.boxes import paired_iou
from sparse_cmr3d.scans.raster import components
from sparse_cmr3d.scans.tiles import ROOM_SIDE, Tile, within
from sparse_cmr3d.structures.boxes import corners
from sparse_cmr3d.structures.detections import Detections

# Metres.
SLACK = 0.25  # two tiles may each place an object's centre just inside the other's core
NEAR = 3.0  # the centres of two sightings of one object are closer than this
EDGE = 0.6  # a box that ends this close to its tile's edge may go on beyond it
SHARED = 1.0  # two tiles both see at least this much of an object that neither sees whole


def join(
    tiles: Sequence[Tile], found: Sequence[Detections], classes: tuple[str, ...]
) -> Detections:
    """From each tile's objects, in its own coordinates, to the scan's, the surest first."""
    parts = [(np.empty((0, 7), "f4"), np.empty(0, "f4"), np.empty((0, len(classes)), "f4"))]
    numbers: list[int] = []
    for number, (tile, objects) in enumerate(zip(tiles, found, strict=True)):
        boxes = tile.to_scan(objects.boxes)
        near = within(boxes, tile.core, SLACK) & distinct(objects)
        parts.append((boxes[near], objects.objectness[near], objects.class_scores[near]))
        numbers += [number] * near.sum()
    boxes, objectness, class_scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-objectness, kind="stable")
    joined = Detections(boxes, objectness, class_scores, classes).select(order)
    if len(tiles) == 1 or len(joined) == 0:
        return joined

    sources = np.array(numbers)[order]
    cores = np.array([tile.core for tile in tiles])[sources]
    bounds = np.array([tile.bounds[:, :2] for tile in tiles])[sources]
    keep = ((joined.boxes[:, :2] >= cores[:, 0]) & (joined.boxes[:, :2] < cores[:, 1])).all(1)

    wholes = components(len(joined), *_continued(joined, sources, bounds, cores).T)
    boxes = joined.boxes.copy()
    for surest in np.flatnonzero(np.bincount(wholes) > 1):
        boxes[surest], keep[surest] = _enclose(boxes[wholes == surest]), True
    rows = np.unique(wholes)
    joined, sources, keep = replace(joined, boxes=boxes).select(rows), sources[rows], keep[rows]

    # A box outside its tile's core needs a second sighting, or seams would get two chances.
    repeats = _repeats(joined, sources)
    keep[repeats] = True
    for surer, other in sorted(repeats.tolist()):
        keep[other] &= not keep[surer]
    return joined.select(keep)


def _repeats(found: Detections, sources: np.ndarray) -> np.ndarray:
    """(R, 2): the pairs of boxes, from different tiles, that are one object; lower index first."""
    pairs = _pairs(found.boxes, sources, NEAR)
    same_class = np.equal(*found.labels[pairs.T])
    overlap = _overlap(*found.boxes[pairs.T])
    return pairs[overlap > np.where(same_class, SAME_CLASS_IOU, OTHER_CLASS_IOU)]


def _continued(
    found: Detections, sources: np.ndarray, bounds: np.ndarray, cores: np.ndarray
) -> np.ndarray:
    """(P, 2): the pairs of boxes that are lengths of one object, each cut off by its tile."""
    outline = corners(found.boxes)[:, :, None, :2]
    at_edge = (outline - bounds[:, None]) * [[-1], [1]] > -EDGE
    rows = np.flatnonzero((at_edge & (bounds != cores)[:, None]).any((1, 2, 3)))
    pairs = rows[_pairs(found.boxes[rows], sources[rows], ROOM_SIDE)]
    pairs = pairs[np.equal(*found.labels[pairs.T])]

    # Cut both down to the length that they share, and compare what is left.
    first, second = _lengthwise(found.boxes)[pairs.T]
    along = np.c_[np.cos(first[:, 6]), np.sin(first[:, 6])]
    apart = np.sum((second - first)[:, :2] * along, 1)
    start = np.maximum(-first[:, 3] / 2, apart - second[:, 3] / 2)
    end = np.minimum(first[:, 3] / 2, apart + second[:, 3] / 2)
    first[:, :2] += along * ((start + end) / 2)[:, None]
    second[:, :2] += along * ((start + end) / 2 - apart)[:, None]
    first[:, 3] = second[:, 3] = end - start
    return pairs[(end - start > SHARED) & (_overlap(first, second) > SAME_CLASS_IOU)]


def _lengthwise(boxes: np.ndarray) -> np.ndarray:
    """The same (K, 7) boxes, each with its longer side first."""
    turned = np.c_[boxes[:, [0, 1, 2, 4, 3, 5]], boxes[:, 6] + np.pi / 2]
    return np.where(boxes[:, 3:4] < boxes[:, 4:5], turned, boxes)


def _enclose(boxes: np.ndarray) -> np.ndarray:
    """The first of (K, 7) boxes, lengthened from one end of them all to the other."""
    box, lengths = boxes[0].copy(), _lengthwise(boxes)
    along = np.array([np.cos(lengths[0, 6]), np.sin(lengths[0, 6])])
    middle = boxes[:, :2].mean(0)
    places = (boxes[:, :2] - middle) @ along
    start, end = (places - lengths[:, 3] / 2).min(), (places + lengths[:, 3] / 2).max()
    box[:2], box[3 + box[3:5].argmax()] = middle + along * (start + end) / 2, end - start
    return box


def _pairs(boxes: np.ndarray, sources: np.ndarray, distance: float) -> np.ndarray:
    """(P, 2): the boxes from different tiles whose centres are within a distance."""
    from scipy.spatial import KDTree  # which one room does without

    pairs = KDTree(boxes[:, :3]).query_pairs(distance, output_type="ndarray")
    return pairs[np.not_equal(*sources[pairs.T])]


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(P,) the IoU of pairs of boxes, padded so that two sightings of a thin one overlap."""
    padding = np.array([0, 0, 0, 1, 1, 1, 0]) * LEAST_THICKNESS
    return paired_iou(torch.tensor(first + padding), torch.tensor(second + padding)).numpy()
