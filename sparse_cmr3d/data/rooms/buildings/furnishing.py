"""Furnishing a building's rooms with objects taken, as they were scanned, from simulated rooms."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.rooms.buildings.layout import Space
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.scans.raster import components
from sparse_cmr3d.structures.boxes import corners, turned

TRIES = 12
LONGEST = 4.0  # metres


class Group(NamedTuple):
    """Objects that belong together, such as a table and its chairs. The largest faces +x."""

    name: str  # the largest one's class
    points: np.ndarray  # (N, 3)
    colors: np.ndarray  # (N, 3)
    instances: np.ndarray  # (N,)
    boxes: np.ndarray  # (K, 7)
    labels: np.ndarray  # (K,)

    def moved(self, yaw: float, shift: np.ndarray) -> "Group":
        boxes = self.boxes + np.eye(7)[6] * yaw
        boxes[:, :3] = turned(boxes[:, :3], np.array(yaw)) + shift
        return self._replace(points=turned(self.points, np.array(yaw)) + shift, boxes=boxes)

    def hull(self) -> np.ndarray:
        """(7,) the box along the axes that holds them all."""
        outline = corners(self.boxes).reshape(-1, 3)
        return np.r_[(outline.min(0) + outline.max(0)) / 2, np.ptp(outline, axis=0), 0]


def groups_in(scene: Scene, classes: tuple[str, ...]) -> Iterator[Group]:
    """Each centred on the z axis, at the height that it had. Doors stay behind."""
    assert scene.instances is not None and scene.colors is not None
    names = np.array(classes)[scene.labels]
    touching = touch(scene.boxes, scene.boxes) & (names != "door") & (names != "window")
    groups = components(len(names), *np.nonzero(touching & touching.T))
    for first in np.unique(groups[names != "door"]):
        members = np.flatnonzero(groups == first)
        boxes, rows = scene.boxes[members].astype(float), np.isin(scene.instances, members)
        largest = boxes[:, 3:6].prod(1).argmax()
        points, colors = scene.points[rows], scene.colors[rows]
        instances = np.searchsorted(members, scene.instances[rows])
        name = names[members[largest]]
        group = Group(name, points, colors, instances, boxes, scene.labels[members])
        group = group.moved(-boxes[largest, 6], np.zeros(3))
        hull = group.hull()
        if hull[3:5].max() < LONGEST:
            yield group.moved(0, -hull[:3] * (1, 1, 0))


def touch(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(A, B) whether boxes overlap: no side of either separates them."""

    def overlap_along(own: np.ndarray, others: np.ndarray) -> np.ndarray:
        offsets = turned(corners(others) - own[:, None, None, :3], -own[:, 6, None, None])
        half = own[:, None, 3:6] / 2
        return ((offsets.min(2) < half) & (offsets.max(2) > -half)).all(2)

    return overlap_along(first, second) & overlap_along(second, first).T


def furnish(space: Space, stock: list[Group], rng: np.random.Generator) -> Iterator[Group]:
    """Place groups against the walls or in the open, clear of the doors. Windows get openings."""
    taken = [opening + np.array([0, 0, 0, 1.9, 0.2, 0, 0]) for opening in space.openings]
    lengths = np.linalg.norm(space.sides, axis=1)
    windows = [group for group in stock if group.name == "window"]
    others = [group for group in stock if group.name != "window"]
    wanted = [windows[k] for k in rng.permutation(len(windows))[:1]]
    wanted += [others[k] for k in rng.integers(len(others), size=2 + int(lengths[:2].prod() / 2.5))]
    for group in wanted:
        hull, is_window = group.hull(), group.name == "window"
        if hull[2] + hull[5] / 2 > space.ceiling - space.floor:
            continue
        stands = hull[2] - hull[5] / 2 < 0.15
        for _ in range(TRIES):
            side = rng.choice(space.outer) if is_window else rng.integers(4)
            along = space.sides[side] / lengths[side]
            inward, gap = np.array([-along[1], along[0]]), hull[3] / 2 + 0.01
            if not is_window and (group.name == "table" or (stands and rng.random() < 0.15)):
                gap += rng.uniform(0.5, 2.5)
            spot = space.outline[side] + space.sides[side] * rng.random() + inward * gap
            yaw = np.arctan2(inward[1], inward[0])
            box = np.array([[*spot, hull[2] + space.floor, *hull[3:6], yaw]])
            if space.holds(corners(box)[0]).all() and not touch(box, np.array(taken)).any():
                taken.append(box[0])
                if is_window:  # into the wall
                    spot = spot - inward * gap * 1.5
                    space.openings.append(box[0] + np.array([0, 0, 0, 0.1, 0, 0, 0]))
                yield group.moved(yaw, np.array([*spot, space.floor]))
                break
