"""The built-in rooms as a dataset."""

import math
from copy import copy
from pathlib import Path
from typing import get_args

import numpy as np

from sparse_cmr3d.data.reading import parts_of
from sparse_cmr3d.data.rooms.catalog.classes import ClassSet, class_indices, class_names
from sparse_cmr3d.data.rooms.catalog.meshes import Library
from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Rng
from sparse_cmr3d.data.rooms.layout.plans import furnish
from sparse_cmr3d.data.rooms.layout.room import Room
from sparse_cmr3d.data.rooms.sensor.reconstruction import NOISE, fit_boxes, lost_legs, reconstruct
from sparse_cmr3d.data.rooms.sensor.scanner import visible, walk
from sparse_cmr3d.data.rooms.sensor.surfaces import cover
from sparse_cmr3d.data.scene import Scene, Scenes
from sparse_cmr3d.errors import InputError

TEMPLATE_ROOMS = 64
FEWEST_POINTS = 5  # evaluation drops a detection that holds fewer
LEAST_AREA = 0.035  # square metres of an object that must be seen for it to get a box


class Rooms(Scenes):
    """Rooms are made when asked for. Each depends on the seed, its split and its index alone."""

    def __init__(
        self,
        split: str,
        train_rooms: int = 1201,
        val_rooms: int = 312,
        seed: int = 0,
        meshes: str | None = None,
        oriented: bool = False,
        points: int = 45_000,
        clutter: float = 1.0,
        damage: float = 1.0,
        mesh_share: float = 0.5,
        max_area: float = 70.0,
        classes: ClassSet = "scannet",
    ) -> None:
        splits = parts_of(split)
        for name, value, low, high in (
            ("train_rooms", train_rooms, 1, 10**9),
            ("val_rooms", val_rooms, 1, 10**9),
            ("points", points, 500, 2_000_000),
        ):
            if not isinstance(value, int) or not low <= value <= high:
                raise InputError(f"data.{name} must be a whole number from {low} to {high:,}")
        for name, amount, low, high in (
            ("clutter", clutter, 0, 2),
            ("damage", damage, 0, 2),
            ("mesh_share", mesh_share, 0, 1),
            ("max_area", max_area, 10, 70),
        ):
            if not isinstance(amount, int | float) or not low <= amount <= high:
                raise InputError(f"data.{name} must be a number from {low} to {high}")
        if classes not in get_args(ClassSet):
            raise InputError(f"data.classes must be {' or '.join(get_args(ClassSet))}")
        self.classes, self._indices = class_names(classes), class_indices(classes)
        self.train_rooms = train_rooms if "train" in splits else 0
        self.val_rooms = val_rooms if "val" in splits else 0
        self.seed, self.oriented, self.points = seed, oriented, points
        self.clutter, self.damage, self.max_area = clutter, damage, max_area
        self.library = Library(None if meshes is None else Path(meshes).expanduser(), mesh_share)
        shapes = "built-in shapes" + (f" and {len(self.library)} meshes" if self.library else "")
        self.description = (
            f"simulated rooms, not real scans ({split}: {len(self):,} rooms of {shapes}; "
            f"seed {seed}, clutter {clutter:g}, damage {damage:g}, up to {max_area:g} sq m)"
        )

    def __len__(self) -> int:
        return self.train_rooms + self.val_rooms

    def name(self, index: int) -> str:
        index = range(len(self))[index]
        if index < self.train_rooms:
            return f"room_train_{index:04d}"
        return f"room_val_{index - self.train_rooms:04d}"

    def frame(self, index: int) -> None:
        return None

    def mean_sizes(self) -> np.ndarray:
        """Estimated from a fixed number of training rooms, thinly scanned."""
        sample = copy(self)
        sample.train_rooms, sample.val_rooms, sample.points = TEMPLATE_ROOMS, 0, 8000
        return Scenes.mean_sizes(sample)

    def __getitem__(self, index: int) -> Scene:
        name, count = self.name(index), self.points
        rng = Rng(f"{self.seed} {name}")
        generator = np.random.default_rng(rng.getrandbits(64))
        noise = generator.random(NOISE, np.float32)
        room = Room(rng, self.library, self.clutter)
        furnish(room, self.damage, self.max_area)
        views = walk(room, self.damage)
        parts, part_item = room.parts()
        patches = cover(parts, self.library.samples, min(7000 + round(1.1 * count), 200_000), noise)
        patches = visible(patches, parts, views, focal=min(round(16 + count**0.5 / 7), 64))
        bare = lost_legs(room, self.damage)[part_item]
        points, part = reconstruct(patches, parts, bare, count, self.damage, rng, noise)
        turn = self._misalign(points, rng)

        item = part_item[part]
        labels = np.array([self._indices.get(i.label or "", -1) for i in room.items])
        areas = np.bincount(part_item[patches.part], patches.geometry[:, 6] ** 2, len(labels))
        enough = (np.bincount(item, minlength=len(labels)) >= FEWEST_POINTS) & (areas > LEAST_AREA)
        boxed = (labels >= 0) & enough
        instances = np.where(boxed, boxed.cumsum() - 1, -1).astype(np.int32)[item]
        # A shape's front is towards -y, and a box's towards +x.
        yaws = np.array([i.pose.yaw - QUARTER + turn for i in room.items])[boxed] * self.oriented
        boxes = fit_boxes(points, instances, (yaws + math.pi) % math.tau - math.pi)
        colors = _paint(part_item, generator).take(part, 0)
        return Scene(name, points, boxes, labels[boxed], instances, colors)

    def _misalign(self, points: np.ndarray, rng: Rng) -> float:
        """Turn the scan, in place, to lie nearly square and nearly level. Returns the turn."""
        turn = rng.randrange(4) * math.pi / 2 + rng.gauss(0, rng.pick(0.012, 0.04)) * self.damage
        if rng.chance(1 / 6 if self.oriented else 0.04 * self.damage):
            turn = rng.around(math.pi)
        cos, sin = math.cos(turn), math.sin(turn)
        a, b = (rng.gauss(0, 0.007) * self.damage for _ in range(2))
        matrix = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        points[:] = points @ (matrix @ [[1, 0, a], [0, 1, b], [-a, -b, 1]]).astype(np.float32)
        return turn


def _paint(part_item: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(P, 3): a muted colour for each item, in a slightly different shade on each of its parts."""
    items = part_item.max() + 1
    colors = rng.uniform(0.2, 0.85, (items, 1)) * rng.normal((1.05, 0.97, 0.88), 0.08, (items, 3))
    shades = rng.uniform(0.85, 1.1, (len(part_item), 1))
    return (colors[part_item] * shades).clip(0, 1).astype(np.float32)
