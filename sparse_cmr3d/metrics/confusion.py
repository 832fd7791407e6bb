"""What each class is taken for."""

import numpy as np

from sparse_cmr3d.metrics import IOUS
from sparse_cmr3d.metrics.scores import Scores
from sparse_cmr3d.ops.boxes import box_iou


def confusion(scores: Scores) -> np.ndarray:
    """(classes + 1, classes + 1) counts: a row for each true class, and a column for each counted.

    The last row holds the boxes on no object, and the last column the objects with no box. A missed
    object is paired with the false box of another class that overlaps it most, above IoU 0.25.
    """
    none = len(scores.classes)
    matrix = np.zeros((none + 1, none + 1), int)
    for scene, (boxes, labels, *_) in enumerate(scores.outcomes):
        found, pairs = scores.counted_in(scene), scores.pairs(scene).copy()
        overlaps = np.asarray(box_iou(found.boxes.astype(np.float32), boxes.astype(np.float32)))
        close = np.argwhere((overlaps > IOUS[0]) & (found.labels[:, None] != labels))
        for box, truth in close[np.argsort(-overlaps[*close.T], kind="stable")]:
            if pairs[box] < 0 and truth not in pairs:
                pairs[box] = truth
        np.add.at(matrix, (np.append(labels, none)[pairs], found.labels), 1)
        np.add.at(matrix[:, none], np.delete(labels, pairs[pairs >= 0]), 1)
    return matrix
