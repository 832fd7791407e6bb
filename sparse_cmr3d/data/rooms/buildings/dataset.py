"""Whole buildings, made when asked for."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparse_cmr3d.data.rooms.buildings import scanning
from sparse_cmr3d.data.rooms.buildings.furnishing import Group, furnish, groups_in
from sparse_cmr3d.data.rooms.buildings.layout import Layout, Space
from sparse_cmr3d.data.rooms.buildings.scanning import faces, outside, waves
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.errors import InputError

MOST_STOREYS = 20
# Metres.
NOISE, DRIFT = 0.005, 0.02
HIDDEN = 0.16  # furniture hides the floor and the walls within half of this


class SimulatedBuilding(NamedTuple):
    scene: Scene
    storeys: np.ndarray  # (K,) each object's
    rooms: np.ndarray  # (K, 2): its room twice or, for a door, the rooms on both sides
    spaces: list[Space]  # the rooms

    def in_right_room(self, objects: np.ndarray, rooms: np.ndarray) -> np.ndarray:
        """(M,) whether ``objects``, given by index, are right in the ``rooms`` found for them.

        Found and true rooms are paired one to one, so a room split or merged counts against it.
        """
        true = self.rooms[objects]
        shared = np.zeros((rooms.max(initial=0) + 1, len(self.spaces)))
        np.add.at(shared, (rooms[:, None], true), 1)
        paired = np.full(len(shared), -1)
        paired.put(*linear_sum_assignment(shared, maximize=True))
        return (paired[rooms, None] == true).any(1)


class Buildings:
    """Furnished from the first ``samples`` of some simulated ``rooms`` with oriented boxes."""

    def __init__(self, rooms: Scenes, samples: int = 16) -> None:
        if not (rooms.oriented and "door" in rooms.classes):
            raise InputError("buildings are furnished from simulated rooms with data.oriented=true")
        self.rooms, self.samples, self.classes = rooms, min(samples, len(rooms)), rooms.classes

    @cached_property
    def stock(self) -> list[Group]:
        scenes = (self.rooms[index] for index in range(self.samples))
        return [group for scene in scenes for group in groups_in(scene, self.classes)]

    def make(
        self,
        seed: int,
        storeys: int | None = None,
        *,
        angled: bool | None = None,
        split: bool | None = None,
        ceilings: bool | None = None,
    ) -> SimulatedBuilding:
        """One storey is a flat. What is not given is drawn: 2 to 4 storeys, and each at even odds.

        ``angled`` adds a wing at an angle, and ``split`` one whose floors are some steps higher.
        Without ``ceilings``, the walls end raggedly, as in a hand-held scan.
        """
        if storeys is not None and not 1 <= storeys <= MOST_STOREYS:
            raise InputError(f"a simulated building has 1 to {MOST_STOREYS} storeys, not {storeys}")
        rng = np.random.default_rng(seed)
        drawn, chances = int(rng.integers(2, 5)), rng.random(3) < 0.5
        angled, split, ceilings = (
            bool(chance) if given is None else given
            for given, chance in zip((angled, split, ceilings), chances, strict=True)
        )
        layout = Layout(rng, storeys or drawn, angled, split)

        groups: list[Group] = []
        rooms: list[tuple[int, int]] = []
        shells = []
        for number, space in enumerate(layout.spaces):
            own = list(furnish(space, self.stock, rng)) if space.furnished else []
            groups += own
            rooms += [(number, number)] * sum(len(group.boxes) for group in own)
            shells.append(self._scan(rng, space, own, ceilings))
        for box, sides in layout.doorways:
            shells.append(faces(rng, box, scanning.LEFT, scanning.RIGHT, scanning.BOTTOM))
            if box[4] < 1.1 and rng.random() < 0.7:
                groups.append(self._door(rng, scanning.leaf(rng, box)))
                rooms.append(sides)

        scene = _scene(rng, f"building_{seed:04d}", shells, groups)
        numbers = np.array([layout.spaces[room].storey for room, _ in rooms], int)
        return SimulatedBuilding(scene, numbers, np.array(rooms).reshape(-1, 2), layout.spaces)

    def _scan(
        self, rng: np.random.Generator, space: Space, groups: list[Group], ceilings: bool
    ) -> np.ndarray:
        """A room's shell, less what furniture hides and what the scanner missed."""
        points = np.vstack(list(scanning.shell(rng, space, ceilings)))
        margin = np.array([0, 0, 0, 1, 1, 1, 0]) * HIDDEN
        points = outside(points, [box + margin for group in groups for box in group.boxes])
        if not ceilings:
            top = space.floor + rng.uniform(1.9, 2.7) + 0.2 * waves(rng, points * (1, 1, 0), 1.5)
            points = points[points[:, 2] < top]
        return points[waves(rng, points, 0.8) < (1.9 if ceilings else 1.5)]

    def _door(self, rng: np.random.Generator, box: np.ndarray) -> Group:
        points = faces(rng, box, scanning.BACK, scanning.FRONT)
        colors = np.tile(rng.uniform(0.4, 0.9) * np.array([1, 0.9, 0.8]), (len(points), 1))
        label = np.array([self.classes.index("door")])
        return Group("door", points, colors, np.zeros(len(points), int), box[None], label)


def _scene(
    rng: np.random.Generator, name: str, shells: list[np.ndarray], groups: list[Group]
) -> Scene:
    sizes = [len(points) for points in shells]
    paints = rng.uniform(0.65, 0.9, (len(shells), 1)) * (1, 0.97, 0.92)
    firsts = np.cumsum([0] + [len(group.boxes) for group in groups])
    instances = [group.instances + first for group, first in zip(groups, firsts, strict=False)]
    points = np.vstack([*shells, *(group.points for group in groups)])
    points[: sum(sizes)] += rng.normal(0, NOISE, (sum(sizes), 3))
    boxes = np.vstack([group.boxes for group in groups])
    boxes[:, 6] = (boxes[:, 6] + np.pi) % (2 * np.pi) - np.pi

    drift = DRIFT * waves(rng, np.vstack([points, boxes[:, :3]]), 12)
    points[:, 2] += drift[: len(points)]
    boxes[:, 2] += drift[len(points) :]
    return Scene(
        name,
        points.astype(np.float32),
        boxes.astype(np.float32),
        np.concatenate([group.labels for group in groups]),
        np.concatenate([np.full(sum(sizes), -1), *instances], dtype=np.int32),
        np.vstack([paints.repeat(sizes, 0), *(group.colors for group in groups)], dtype=np.float32),
    )
