"""Rooms on both sides of a corridor, in one wing or two, on each storey."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.structures.boxes import turned

# Metres.
STAIRWELL, FLIGHT = 2.4, 1.1  # widths
TREAD, RISER = 0.26, 0.18


@dataclass
class Space:
    storey: int
    outline: np.ndarray  # (4, 2) counter-clockwise
    floor: float
    ceiling: float
    outer: tuple[int, ...] = ()  # the sides that may have windows; side i starts at corner i
    furnished: bool = False
    openings: list[np.ndarray] = field(default_factory=list)  # (7,) boxes that have no surface
    flights: list[np.ndarray] = field(default_factory=list)  # boxes that stairs rise along +x in

    @property
    def sides(self) -> np.ndarray:
        """(4, 2) from each corner to the next."""
        return np.roll(self.outline, -1, 0) - self.outline

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(N, 2+) -> (N,)"""
        x, y = np.moveaxis(points[:, None, :2] - self.outline, -1, 0)
        return (self.sides[:, 0] * y >= self.sides[:, 1] * x).all(1)


class Doorway(NamedTuple):
    box: np.ndarray  # (7,): its own x goes through the wall, into the first room
    rooms: tuple[int, int]


class Wing(NamedTuple):
    """Its corridor runs along its own +x, from the origin that the wings share."""

    yaw: float
    start: float  # of its first rooms
    length: float
    mitre: float  # how its corridor's end at the origin slants, to meet the other wing's
    rise: float  # of its floors


class Layout:
    def __init__(self, rng: np.random.Generator, storeys: int, angled: bool, split: bool) -> None:
        self.rng = rng
        self.spaces: list[Space] = []
        self.doorways: list[Doorway] = []
        self.wall, self.corridor = rng.uniform(0.1, 0.25), rng.uniform(1.2, 2.2)
        self.depths = rng.uniform(4.8, 6.0), rng.uniform(3.0, 5.5)  # of the rooms on each side
        self.height, slab = rng.uniform(2.4, 3.2), rng.uniform(0.18, 0.5)
        self.pitch = self.height + slab

        bend = np.radians(rng.uniform(15, 60)) * rng.choice((-1, 1)) * angled
        mitre = np.tan(bend / 2)
        start = abs(mitre) * (max(self.depths) + self.corridor / 2 + self.wall) + self.wall / 2
        wings = [Wing(0.0, start, rng.uniform(8, 13), mitre, 0.0)]
        if angled or split:
            rise = rng.uniform(0.5, 1.4) * split
            wings.append(Wing(np.pi + bend, start, rng.uniform(7, 12), -mitre, rise))

        wells = []
        for storey in range(storeys):
            halls = [len(self.spaces)]
            wells.append(self._wing(wings[0], storey, stairs=storeys > 1))
            for wing in wings[1:]:
                halls.append(len(self.spaces))
                self._wing(wing, storey, stairs=False)
                self._link(wing, halls, storey * self.pitch, bend / 2)
        for lower, upper in pairwise(wells):
            self._stairs(lower, upper)

    def _wing(self, wing: Wing, storey: int, stairs: bool) -> Space:
        """Add a corridor and its rooms. Returns the first room, which may be the stairwell."""
        rng, wall, half = self.rng, self.wall, self.corridor / 2
        floor, end = storey * self.pitch + wing.rise, wing.start + wing.length

        def add(corners: list[tuple[float, float]], outer: tuple[int, ...] = ()) -> int:
            outline = turned(np.c_[corners, np.zeros(4)], np.array(wing.yaw))[:, :2]
            self.spaces.append(Space(storey, outline, floor, floor + self.height, outer))
            return len(self.spaces) - 1

        def door(x: float, y: float, yaw: float, width: float, rooms: tuple[int, int]) -> None:
            foot = turned(np.array([x, y, floor]), np.array(wing.yaw))
            self._doorway(foot, wing.yaw + yaw, width, rooms)

        near, slant = wall / 2 * np.hypot(1, wing.mitre), half * wing.mitre
        hall = add([(near + slant, -half), (end, -half), (end, half), (near - slant, half)])
        for side, depth in zip((1, -1), self.depths, strict=True):
            low, high = sorted((side * (half + wall), side * (half + wall + depth)))
            edges = [wing.start] + [wing.start + STAIRWELL + wall] * (stairs and side == 1)
            while end - edges[-1] > 6:
                edges.append(edges[-1] + rng.uniform(2.0, min(6.5, end - edges[-1] - 2)))
            for place, (left, right) in enumerate(pairwise([*edges, end + wall])):
                right -= wall
                room = add([(left, low), (right, low), (right, high), (left, high)], (1 + side,))
                is_well = stairs and side == 1 and place == 0
                self.spaces[room].furnished = not is_well
                x = right - 0.6 if is_well else rng.uniform(left + 0.6, right - 0.6)
                y = side * (half + wall / 2)
                door(x, y, side * np.pi / 2, rng.uniform(0.75, 1.0), (room, hall))
                if place and self.spaces[room - 1].furnished and rng.random() < 0.25:
                    width, y = rng.choice((0.8, 1.5)), rng.uniform(low + 1.1, high - 1.1)
                    door(left - wall / 2, y, 0, width, (room, room - 1))
        return self.spaces[hall + 1]

    def _doorway(self, foot: np.ndarray, yaw: float, width: float, rooms: tuple[int, int]) -> None:
        height = self.rng.uniform(1.98, 2.12)
        box = np.array([*foot[:2], foot[2] + height / 2, self.wall, width, height, yaw])
        self.doorways.append(Doorway(box, rooms))
        for room in rooms:
            self.spaces[room].openings.append(box + np.array([0, 0, 0.02, 0.04, 0, 0, 0]))

    def _link(self, wing: Wing, halls: list[int], floor: float, yaw: float) -> None:
        """A doorway between the two corridors, and the steps up to the second if it is higher."""
        self._doorway(np.array([0, 0, floor]), yaw, 0.95, (halls[0], halls[1]))
        if wing.rise:
            run = wing.rise / RISER * TREAD
            center = turned(np.array([run / 2, 0, floor + wing.rise / 2]), np.array(wing.yaw))
            flight = np.array([*center, run, self.corridor - 0.02, wing.rise, wing.yaw])
            self.spaces[halls[1]].flights.append(flight)
            self.spaces[halls[1]].openings.append(flight + np.array([0, 0, 0, 0, 0, 0.04, 0]))

    def _stairs(self, lower: Space, upper: Space) -> None:
        (left, low), run = lower.outline[0], self.depths[0] - 1.8
        center = left + FLIGHT / 2 + 0.02, low + 0.9 + run / 2
        lower.flights.append(
            np.array([*center, lower.floor + self.pitch / 2, run, FLIGHT, self.pitch, np.pi / 2])
        )
        slab = self.pitch - self.height
        hole = np.array([*center, upper.floor - slab / 2, run, FLIGHT, slab + 0.04, np.pi / 2])
        lower.openings.append(hole)
        upper.openings.append(hole)
