"""Filling in what a user's labels leave out, from the starting model's own detections."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from sparse_cmr3d.data.classes import match_classes
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.inference.instances import assign_points
from sparse_cmr3d.inference.predictor import Predictor
from sparse_cmr3d.inference.suppression import Protocol, distinct, suppress, thickened
from sparse_cmr3d.model_file import ModelFile
from sparse_cmr3d.ops import box_iou
from sparse_cmr3d.structures.detections import Detections
from sparse_cmr3d.structures.names import find_class

EVEN_DOUBTFUL = Protocol(min_objectness=0.02)
SAME_OBJECT = 0.25  # IoU
ASKEW = np.radians(10)
QUARTER = np.pi / 2


class Completed(NamedTuple):
    """A scene's labelled objects, then the detected ones of the other classes."""

    boxes: np.ndarray  # (K, 7)
    labels: np.ndarray  # (K,)
    chances: np.ndarray  # (K,) that each is there: 1 if it was labelled
    instances: np.ndarray  # (N,)

    def drawn(self, scene: Scene, rng: np.random.Generator) -> Scene:
        """Each detection is kept as often as its score says, so a doubt stays a doubt."""
        scene = replace(scene, boxes=self.boxes, labels=self.labels, instances=self.instances)
        return scene.keeping(rng.random(len(self.chances)) < self.chances)


class Completion:
    """Completes the scenes of ``data`` for a model of ``classes``.

    With ``headings``, a labelled box also takes the heading that the starting model sees.
    """

    def __init__(
        self,
        data: Scenes,
        start: ModelFile,
        classes: Sequence[str],
        headings: bool,
        device: torch.device,
    ) -> None:
        self.start, self.predictor = start, Predictor(start, device)
        self.headings, self.upright_labels = headings and start.oriented, not data.oriented
        self.of_data = indices([find_class(name, classes) for name in data.classes])
        self.of_start = indices([find_class(name, classes) for name in start.classes])
        self.start_in_data = indices(match_classes(start.classes, data.classes))

    def __call__(self, scene: Scene) -> Completed:
        seen, votes = self._detect(scene)
        overlaps = np.asarray(box_iou(thickened(seen.boxes), thickened(scene.boxes)))
        overlaps = np.where(overlaps > SAME_OBJECT, overlaps, 0)
        own, in_data = self.of_start[seen.labels], self.start_in_data[seen.labels]

        boxes, labels = scene.boxes.copy(), self.of_data[scene.labels]
        missed = np.ones(len(boxes), bool)
        for row, label in enumerate(scene.labels):
            # Of the same class, or of one that the user has renamed.
            alike = (in_data == label) | (seen.objectness > self.start.threshold)
            support = overlaps[:, row] * seen.objectness * alike
            if not support.any():
                continue
            best = support.argmax()
            missed[row] = seen.objectness[best] <= self.start.threshold
            if self.headings:
                boxes[row] = facing(boxes[row], seen.boxes[best], self.upright_labels)
            if in_data[best] == label and own[best] >= 0:  # a bin, labelled otherfurniture
                labels[row] = own[best]

        others = (in_data < 0) & (own >= 0) & ~overlaps.any(1)
        others &= distinct(seen) if len(seen) else False
        boxes = np.concatenate([boxes, seen.boxes[others]])
        chances = np.concatenate([np.ones(len(labels)), seen.objectness[others]])
        instances = _instances(scene, boxes, missed, votes)
        return Completed(boxes, np.concatenate([labels, own[others]]), chances, instances)

    def _detect(self, scene: Scene) -> tuple[Detections, np.ndarray | None]:
        sample = self.start.preprocess.scene(scene, np.random.default_rng(0))
        points, stages = self.predictor([sample])
        (seen,) = suppress(stages[-1], points, self.start.classes, EVEN_DOUBTFUL)
        votes = stages.votes and stages.votes.rows[stages.votes.member[0], :7].cpu().numpy()
        return seen, votes if votes is not None and len(votes) else None


def _instances(
    scene: Scene, boxes: np.ndarray, missed: np.ndarray, votes: np.ndarray | None
) -> np.ndarray:
    """Each point's box: the data's own, or else the one that the starting model gives it.

    A labelled object that the model ``missed`` takes the points in its box that are left.
    """
    found = Detections(boxes, np.ones(len(boxes)), np.ones((len(boxes), 1)), ("",))
    instances = assign_points(scene.points, found, votes)
    if scene.instances is not None:
        detected = np.where(instances >= len(missed), instances, -1)
        return np.where(scene.instances >= 0, scene.instances, detected)
    rows = np.flatnonzero(missed)
    by_box = np.r_[rows, -1].astype(np.int32)[assign_points(scene.points, found.select(rows))]
    return np.where(instances >= 0, instances, by_box)


def facing(box: np.ndarray, seen: np.ndarray, upright: bool) -> np.ndarray:
    """The same box, with the front that is nearest to that of ``seen``.

    An ``upright`` label round an askew object is not its box, so the footprint seen replaces it.
    """
    box, turns = box.copy(), round(float(seen[6] - box[6]) / QUARTER)
    box[6] += turns * QUARTER
    if turns % 2:
        box[3:5] = box[[4, 3]]
    if upright and abs(seen[6] - box[6]) > ASKEW:
        box[[0, 1, 3, 4, 6]] = seen[[0, 1, 3, 4, 6]]
    return box


def indices(matches: Sequence[int | None]) -> np.ndarray:
    """-1 for no match."""
    return np.array([-1 if match is None else match for match in matches], np.int64)
