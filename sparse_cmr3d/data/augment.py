"""Random changes to a training scene."""

from dataclasses import dataclass, replace

import numpy as np

from sparse_cmr3d.config.ranges import Fraction, NonNegative
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.structures.boxes import fit_boxes

LEAST_SHARE = 0.25  # of an object's points, for it to keep its box in a cropped scene
FLOOR_ERROR = 0.02  # metres: the spread of a floor's estimated height


@dataclass(frozen=True)
class Augment:
    """With the defaults, nothing changes."""

    flip: Fraction = 0.0  # the chance of mirroring x, and of mirroring y
    turn: NonNegative = 0.0  # degrees, either way
    quarter_turns: bool = False
    scale: Fraction = 0.0  # sizes change by up to this share
    shift: NonNegative = 0.0  # metres
    drop: Fraction = 0.0  # up to this share of the points is left out
    tight: bool = False  # refit upright boxes to their instance's points, not to their corners
    crop: Fraction = 0.0  # the chance of cutting off the floor, the top or a side; needs instances
    stretch: float = 0.0  # each axis changes by up to this share, by itself; needs instances
    colorless: Fraction = 0.0  # the chance of losing the colours; needs input.relative_color
    contrast: Fraction = (
        0.0  # colours change their contrast, and their saturation, by up to this share
    )

    def __call__(self, scene: Scene, oriented: bool, rng: np.random.Generator) -> Scene:
        if self.crop and scene.instances is not None and rng.random() < self.crop:
            scene = _cropped(scene, scene.instances, rng)
        if self.stretch and scene.instances is not None:
            scene = _stretched(scene, scene.instances, 1 + self.stretch * rng.uniform(-1, 1, 3))
        return self._recolored(self._thinned(self._moved(scene, oriented, rng), rng), rng)

    def _moved(self, scene: Scene, oriented: bool, rng: np.random.Generator) -> Scene:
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
                fitted = fit_boxes(points, scene.instances, np.zeros(len(boxes)))
                seen = np.ix_(np.isfinite(fitted[:, 0]), (0, 1, 3, 4))
                boxes[seen] = fitted[seen]
        floor = scene.floor
        if floor is not None:
            floor = floor * scale + shift[2] + rng.normal(0, min(self.shift, FLOOR_ERROR))
        return replace(scene, points=points, boxes=boxes, floor=floor)

    def _thinned(self, scene: Scene, rng: np.random.Generator) -> Scene:
        if not self.drop:
            return scene
        chance = rng.random(len(scene.points), np.float32)
        return _only(scene, chance >= min(rng.uniform(0, self.drop), chance.max()))

    def _recolored(self, scene: Scene, rng: np.random.Generator) -> Scene:
        if scene.colors is None or not (self.colorless or self.contrast):
            return scene
        if rng.random() < self.colorless:
            return replace(scene, colors=None)
        contrast, saturation = 1 + rng.uniform(-self.contrast, self.contrast, 2)
        mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
        return replace(scene, colors=(scene.colors - 0.5) @ mixing.astype(np.float32) + 0.5)


def _only(scene: Scene, kept: np.ndarray) -> Scene:
    rows = np.flatnonzero(kept)
    return replace(
        scene,
        points=scene.points.take(rows, 0),
        instances=None if scene.instances is None else scene.instances[rows],
        colors=None if scene.colors is None else scene.colors.take(rows, 0),
    )


def _stretched(scene: Scene, instances: np.ndarray, factors: np.ndarray) -> Scene:
    points, yaws = scene.points * factors.astype(np.float32), scene.boxes[:, 6]
    yaws = np.arctan2(factors[1] * np.sin(yaws), factors[0] * np.cos(yaws))
    boxes = fit_boxes(points, instances, yaws)
    unseen = np.isnan(boxes[:, 0])
    boxes[unseen] = scene.boxes[unseen] * np.r_[factors, factors, 1]
    floor = None if scene.floor is None else scene.floor * factors[2]
    return replace(scene, points=points, boxes=boxes, floor=floor)


def _cropped(scene: Scene, instances: np.ndarray, rng: np.random.Generator) -> Scene:
    """Part of the scan, with boxes fitted to what is left of the objects."""
    floor = np.percentile(scene.points[:, 2], 1) if scene.floor is None else scene.floor
    heights, side = scene.points[:, 2] - floor, scene.points[:, rng.integers(2)]
    kept = (
        heights > rng.uniform(0.05, 0.2),
        heights < rng.uniform(0.9, 1.9),
        side < np.quantile(side, rng.uniform(0.3, 0.8)),
    )[rng.integers(3)]
    if not kept.any():
        return scene
    count = len(scene.boxes)
    before, after = (
        np.bincount(1 + ids, minlength=1 + count) for ids in (instances, instances[kept])
    )
    stays = (after > LEAST_SHARE * before)[1:]
    renumbered = np.r_[np.where(stays, stays.cumsum() - 1, -1), -1].astype(np.int32)[instances]
    boxes = fit_boxes(scene.points[kept], renumbered[kept], scene.boxes[stays, 6])
    scene = replace(scene, boxes=boxes, labels=scene.labels[stays], instances=renumbered)
    return _only(replace(scene, floor=float(floor)), kept)
