"""Counting each object once, though it is seen in several tiles or as several classes."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree

from sparse_cmr3d.ops.boxes import nms, paired_iou
from sparse_cmr3d.scans.tiles import OVERLAP, Tile, within
from sparse_cmr3d.structures.detections import Detections

# Metres.
SLACK = 0.25  # two tiles may each place an object's centre just inside the other's core
PADDING = 0.1  # lets two sightings of a thin door or picture overlap
SAME_CLASS_IOU, OTHER_CLASS_IOU = 0.25, 0.5


def join(
    tiles: Sequence[Tile], found: Sequence[Detections], classes: tuple[str, ...]
) -> Detections:
    """From each tile's objects, in its own coordinates, to the scan's, the surest first."""
    parts = [(np.empty((0, 7), "f4"), np.empty(0, "f4"), np.empty((0, len(classes)), "f4"))]
    sources: list[int] = []
    in_core: list[bool] = []
    for number, (tile, objects) in enumerate(zip(tiles, found, strict=True)):
        boxes = objects.boxes + np.pad(tile.offset, (0, 4))
        near = within(boxes, tile.core, SLACK) & _surest(objects)
        parts.append((boxes[near], objects.objectness[near], objects.class_scores[near]))
        sources += [number] * near.sum()
        in_core += within(boxes[near], tile.core).tolist()
    boxes, objectness, class_scores = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-objectness, kind="stable")
    joined = Detections(boxes, objectness, class_scores, classes).select(order)

    # A box outside its tile's core needs a second sighting, or seams would get two chances.
    repeats = _repeats(joined, np.array(sources, int)[order])
    keep = np.array(in_core, bool)[order]
    keep[repeats] = True
    for surer, other in sorted(repeats.tolist()):
        keep[other] &= not keep[surer]
    return joined.select(keep)


def _surest(found: Detections) -> np.ndarray:
    """(K,) false for a box that a surer one repeats: a desk as a table, or a picture 2 cm off."""
    fields = found.boxes, found.objectness, found.labels
    boxes, objectness, labels = (torch.tensor(field)[None] for field in fields)
    keep = nms(boxes, objectness, torch.zeros_like(labels), OTHER_CLASS_IOU)
    boxes[..., 3:6].clamp_(min=PADDING)
    return nms(boxes, objectness, labels, SAME_CLASS_IOU, keep)[0].numpy()


def _repeats(found: Detections, sources: np.ndarray) -> np.ndarray:
    """(R, 2): the pairs of boxes, from different tiles, that are one object; lower index first."""
    pairs = KDTree(found.boxes[:, :3]).query_pairs(OVERLAP, output_type="ndarray")
    pairs = pairs[sources[pairs[:, 0]] != sources[pairs[:, 1]]]
    if len(pairs) == 0:
        return pairs
    padded = torch.tensor(found.boxes)
    padded[:, 3:6] += PADDING
    overlap = paired_iou(padded[pairs[:, 0]], padded[pairs[:, 1]]).numpy()
    same_class = np.equal(*found.labels[pairs.T])
    return pairs[overlap > np.where(same_class, SAME_CLASS_IOU, OTHER_CLASS_IOU)]
