"""Random changes to a training scene."""

from dataclasses import dataclass, replace

import numpy as np

from sparse_cmr3d.data.scene import Scene


@dataclass(frozen=True)
class Augment:
    """With the defaults, nothing changes."""

    flip: float = 0.0  # the chance of mirroring x, and of mirroring y
    turn: float = 0.0  # degrees, either way
    quarter_turns: bool = False
    scale: float = 0.0  # sizes change by up to this share
    shift: float = 0.0  # metres
    drop: float = 0.0  # up to this share of the points is left out
    tight: bool = False  # refit upright boxes to their instance's points, not to their corners

    def __call__(self, scene: Scene, oriented: bool, rng: np.random.Generator) -> Scene:
        mirror = np.where(rng.random(2) < self.flip, -1.0, 1.0)
        angle = np.radians(rng.uniform(-self.turn, self.turn))
        angle += np.pi / 2 * rng.integers(4) * self.quarter_turns
        scale = 1 + rng.uniform(-self.scale, self.scale)
        shift = rng.uniform(-self.shift, self.shift, 3).astype(np.float32)
        cos, sin = np.cos(angle), np.sin(angle)
        matrix = np.eye(3, dtype=np.float32) * np.float32(scale)
        matrix[:2, :2] = scale * np.array([[cos, -sin], [sin, cos]]) * mirror

        points = scene.points @ matrix.T + shift
        boxes = scene.boxes.copy()
        boxes[:, :3] = boxes[:, :3] @ matrix.T + shift
        if oriented:
            yaw = boxes[:, 6]
            facing = matrix[:2, :2] @ [np.cos(yaw), np.sin(yaw)]
            boxes[:, 3:6] *= scale
            boxes[:, 6] = np.arctan2(facing[1], facing[0])
        else:
            boxes[:, 3:6] = boxes[:, 3:6] @ np.abs(matrix.T)
            if self.tight and scene.instances is not None:
                _shrink_to_points(boxes, points, scene.instances)
        return self._thin(replace(scene, points=points, boxes=boxes), rng)

    def _thin(self, scene: Scene, rng: np.random.Generator) -> Scene:
        if not self.drop:
            return scene
        chance = rng.random(len(scene.points), np.float32)
        kept = np.flatnonzero(chance >= min(rng.uniform(0, self.drop), chance.max()))
        return replace(
            scene,
            points=scene.points.take(kept, 0),
            instances=None if scene.instances is None else scene.instances[kept],
            colors=None if scene.colors is None else scene.colors.take(kept, 0),
        )


def _shrink_to_points(boxes: np.ndarray, points: np.ndarray, instances: np.ndarray) -> None:
    rows = np.flatnonzero(instances >= 0)
    owners = instances[rows]
    for axis in (0, 1):
        low, high = (np.full(len(boxes), far, np.float32) for far in (np.inf, -np.inf))
        np.minimum.at(low, owners, points[rows, axis])
        np.maximum.at(high, owners, points[rows, axis])
        seen = high > low
        boxes[seen, axis] = (low[seen] + high[seen]) / 2
        boxes[seen, 3 + axis] = high[seen] - low[seen]
