"""Matching detections to objects, and average precision."""

from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """A class's precision envelope, with one point for each object found."""

    recall: np.ndarray  # rising
    precision: np.ndarray  # the best precision at this recall or a higher one

    @property
    def average_precision(self) -> float:
        return float((np.diff(self.recall, prepend=0) * self.precision).sum())

    @property
    def final_recall(self) -> float:
        return float(self.recall.max(initial=0))


def match(
    overlaps: np.ndarray, class_scores: np.ndarray, labels: np.ndarray, iou: float
) -> np.ndarray:
    """(G,) the score at which each of a scene's objects is found, or 0 if it is not.

    ``overlaps`` is the (K, G) IoU of boxes and objects, ``class_scores`` (K, classes) and
    ``labels`` (G,). As each class, a box claims the object of that class that it overlaps most, if
    by more than ``iou``. An object's strongest claim is right, and every other entry is wrong.
    """
    claims = np.zeros(overlaps.shape, bool)
    for label in np.unique(labels):
        objects = np.flatnonzero(labels == label)
        claims[np.arange(len(overlaps)), objects[overlaps[:, objects].argmax(1)]] = True
    return np.max(class_scores[:, labels], 0, where=claims & (overlaps > iou), initial=0)


def precision_curve(found_at: np.ndarray, entries: np.ndarray) -> Curve:
    """One class over all scenes: `match`'s score for each object, and the score of every box.

    Boxes of equal score are accepted together, so that no order among them is favoured.
    """
    hits = np.sort(found_at[found_at > 0])
    right = len(hits) - np.searchsorted(hits, hits)
    accepted = len(entries) - np.searchsorted(np.sort(entries), hits)
    envelope = np.maximum.accumulate(right / accepted)[::-1]
    return Curve(np.arange(1, len(hits) + 1) / len(found_at), envelope)
