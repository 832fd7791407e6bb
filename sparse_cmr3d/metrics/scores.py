"""The scores of one set of detections on a dataset."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.metrics import IOUS, MEANS
from sparse_cmr3d.metrics.counting import counting_errors
from sparse_cmr3d.metrics.precision import Curve, match, precision_curve
from sparse_cmr3d.ops.boxes import box_iou
from sparse_cmr3d.structures.detections import Detections


class Outcome(NamedTuple):
    """A scene's objects, and what was found in it."""

    boxes: np.ndarray  # (G, 7)
    labels: np.ndarray  # (G,)
    found: Detections  # counted, and scored at IoU 0.25
    found_at_50: Detections  # scored at IoU 0.5: `found` itself under most protocols


class Scores:
    """Boxes with objectness above ``threshold`` are counted. Absent classes are left out."""

    def __init__(
        self, outcomes: Sequence[Outcome], classes: tuple[str, ...], threshold: float
    ) -> None:
        self.outcomes, self.classes, self.threshold = outcomes, classes, threshold
        self._true = np.array([np.bincount(o.labels, minlength=len(classes)) for o in outcomes])
        self._present = np.flatnonzero(self._true.any(0))
        self._objectness = np.concatenate([o.found.objectness for o in outcomes])
        self._cells = np.concatenate(
            [scene * len(classes) + o.found.labels for scene, o in enumerate(outcomes)]
        )
        self._found_at = [_match_scene(outcome) for outcome in outcomes]

    @cached_property
    def curves(self) -> dict[float, dict[str, Curve]]:
        """The precision of each class present, at each of `IOUS`."""
        labels = np.concatenate([o.labels for o in self.outcomes])
        curves = {}
        for level, iou in enumerate(IOUS):
            found_at = np.concatenate([scene[level] for scene in self._found_at])
            entries = np.concatenate(
                [(o.found, o.found_at_50)[level].class_scores for o in self.outcomes]
            )
            curves[iou] = {
                self.classes[label]: precision_curve(found_at[labels == label], entries[:, label])
                for label in self._present
            }
        return curves

    @cached_property
    def per_class(self) -> dict[str, dict[str, float] | None]:
        """Each class's true and counted objects and its figures of `MEANS`; None if absent."""
        counted = self._counts(self.threshold)
        errors = self._errors(counted)
        figures: dict[str, dict[str, float] | None] = dict.fromkeys(self.classes)
        for column, label in enumerate(self._present):
            name = self.classes[label]
            figures[name] = {
                "objects": int(self._true[:, label].sum()),
                "counted": int(counted[:, label].sum()),
                **{f"AP@{iou}": 100 * self.curves[iou][name].average_precision for iou in IOUS},
                **{f"recall@{iou}": 100 * self.curves[iou][name].final_recall for iou in IOUS},
                **{error: float(values[column]) for error, values in errors.items()},
            }
        return figures

    @property
    def means(self) -> dict[str, float | None]:
        """The means over the classes present; None if the data holds no object at all."""
        present = [figures for figures in self.per_class.values() if figures]
        return {
            mean: float(np.mean([figures[key] for figures in present])) if present else None
            for key, mean in MEANS.items()
        }

    def counted_in(self, scene: int) -> Detections:
        found = self.outcomes[scene].found
        return found.select(found.objectness > self.threshold)

    def pairs(self, scene: int) -> np.ndarray:
        """(K,) the object that each box of `counted_in` rightly finds at IoU 0.25, or -1."""
        outcome, found = self.outcomes[scene], self.counted_in(scene)
        pairs = np.full(len(found), -1)
        overlaps = _overlaps(found, outcome.boxes) * (found.labels[:, None] == outcome.labels)
        for box in np.argsort(-found.objectness, kind="stable") if overlaps.size else ():
            claimed = overlaps[box].argmax()
            if overlaps[box, claimed] > IOUS[0] and claimed not in pairs:
                pairs[box] = claimed
        return pairs

    def mistakes(self, scene: int) -> tuple[int, int]:
        """How many objects no counted box finds at IoU 0.25, and how many such boxes find none."""
        right = self.pairs(scene) >= 0
        return len(self.outcomes[scene].labels) - int(right.sum()), int((~right).sum())

    @cached_property
    def f1(self) -> float | None:
        """Of the counted boxes of all classes together, in percent; None if there is no object."""
        missed, false = np.sum(list(map(self.mistakes, range(len(self.outcomes)))), 0).tolist()
        objects = int(self._true.sum())
        return 200 * (objects - missed) / (2 * objects - missed + false) if objects else None

    def best_threshold(self, error: str = "RMSE") -> float:
        """The objectness threshold with the lowest mean counting error; of equals, the middle."""
        if len(self._present) == 0:
            return self.threshold
        # Finer towards 1, where a trained model's objectness crowds.
        candidates = np.r_[5:99, 99:100:0.1].round(1) / 100
        costs = np.array([self._errors(self._counts(t))[error].mean() for t in candidates.tolist()])
        best = candidates[costs == costs.min()]
        return round(float(best[len(best) // 2]), 3)

    def _counts(self, threshold: float) -> np.ndarray:
        cells = self._cells[self._objectness > threshold]
        return np.bincount(cells, minlength=self._true.size).reshape(self._true.shape)

    def _errors(self, counted: np.ndarray) -> dict[str, np.ndarray]:
        return counting_errors(counted[:, self._present], self._true[:, self._present])


def _match_scene(outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    boxes, labels, found, found_at_50 = outcome
    overlaps = _overlaps(found, boxes)
    overlaps_at_50 = overlaps if found_at_50 is found else _overlaps(found_at_50, boxes)
    return (
        match(overlaps, found.class_scores, labels, IOUS[0]),
        match(overlaps_at_50, found_at_50.class_scores, labels, IOUS[1]),
    )


def _overlaps(found: Detections, boxes: np.ndarray) -> np.ndarray:
    return np.asarray(box_iou(found.boxes.astype(np.float32), boxes.astype(np.float32)))
