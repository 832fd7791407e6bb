"""How a file's coordinates relate to the model's: metres, z up, near the origin.

In a file, a box is ``(cx, cy, cz, first, second, height, yaw)``. At yaw 0, ``first`` and ``second``
lie along the two axes that are not up, in alphabetical order. Yaw turns the box about up by the
right-hand rule, in radians.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sparse_cmr3d.errors import InputError

Vector: TypeAlias = tuple[float, float, float]

UPS: dict[str, Vector] = {
    "z": (0, 0, 1),
    "y": (0, 1, 0),
    "x": (1, 0, 0),
    "-z": (0, 0, -1),
    "-y": (0, -1, 0),
    "-x": (-1, 0, 0),
}
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}  # in metres


def nearest_axis(direction: np.ndarray) -> str:
    """The name in `UPS` of the axis nearest to a (3,) direction."""
    return max(UPS, key=lambda name: direction @ UPS[name])


@dataclass(frozen=True)
class Frame:
    up: str = "z"
    units: str = "m"
    origin: Vector = (0.0, 0.0, 0.0)  # the model's origin, in the file's coordinates
    turn: float = 0.0  # the yaw of the walls in the file
    vertical: Vector | None = None  # in a tilted scan, the true up; `up` is the axis nearest to it

    def __post_init__(self) -> None:
        for name, value, choices in (("up", self.up, UPS), ("units", self.units, UNITS)):
            if not isinstance(value, str) or value not in choices:
                raise InputError(f"{name} is {value!r}: choose from {', '.join(choices)}")

    @property
    def scale(self) -> float:
        """Metres to one of the file's units."""
        return UNITS[self.units]

    @property
    def tilt(self) -> float:
        """The angle between the true up and the ``up`` axis."""
        return math.acos(min(1.0, self.axes[2] @ UPS[self.up]))

    @property
    def axes(self) -> np.ndarray:
        """(3, 3): the model's x, y and z as directions in the file, one to a row."""
        up = np.array(UPS[self.up], float)
        first = np.array(UPS["y" if "x" in self.up else "x"], float)
        if self.vertical is not None:
            # The smallest rotation that takes the axis to the vertical carries `first` along.
            vertical = np.divide(self.vertical, np.linalg.norm(self.vertical))
            first -= (up + vertical) * (first @ vertical) / (1 + up @ vertical)
            up = vertical
        x = math.cos(self.turn) * first + math.sin(self.turn) * np.cross(up, first)
        return np.stack([x, np.cross(up, x), up])

    def to_model(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) in the file -> (..., 3) float64."""
        return (points - np.array(self.origin)) @ (self.axes.T * self.scale)

    def to_file(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_model`."""
        return points @ (self.axes / self.scale) + self.origin

    def boxes_to_model(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 7) in the file -> (K, 7) float64."""
        center, size, yaw = np.hsplit(boxes.astype(float), (3, 6))
        return np.hstack([self.to_model(center), size * self.scale, yaw - self.turn])

    def boxes_to_file(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `boxes_to_model`."""
        center, size, yaw = np.hsplit(boxes.astype(float), (3, 6))
        return np.hstack([self.to_file(center), size / self.scale, yaw + self.turn])

    def __str__(self) -> str:
        facts = [f"{self.up} up", f"in {self.units}"]
        if self.vertical is None:
            facts.append(f"floor at {self.up[-1]} = {self.origin['xyz'.index(self.up[-1])]:z.2f}")
        else:
            facts.append(f"tilted by {math.degrees(self.tilt):.0f} degrees")
        turn = math.degrees(self.turn)
        facts.append(f"walls at {turn:.0f} degrees" if turn else "walls along the axes")
        return ", ".join(facts)
