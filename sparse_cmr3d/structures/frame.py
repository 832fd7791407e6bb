"""How a file's coordinates relate to the model's: metres, z up, near the origin.

In a file, a box is ``(cx, cy, cz, first, second, height, yaw)``. At yaw 0, ``first`` and ``second``
lie along the two axes that are not up, in alphabetical order. Yaw turns the box about up by the
right-hand rule, in radians.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from sparse_cmr3d.errors import InputError

Vector: TypeAlias = tuple[float, float, float]
Units: TypeAlias = str | float  # a name in `UNITS`, or metres to one unit

UPS: dict[str, Vector] = {
    "z": (0, 0, 1),
    "y": (0, 1, 0),
    "x": (1, 0, 0),
    "-z": (0, 0, -1),
    "-y": (0, -1, 0),
    "-x": (-1, 0, 0),
}
UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}  # in metres
FREE = "free"  # in place of units: the scan has no true scale, so estimate one


def nearest_axis(direction: np.ndarray) -> str:
    """The name in `UPS` of the axis nearest to a (3,) direction."""
    axis = np.abs(direction).argmax()
    return "-" * bool(direction[axis] < 0) + "xyz"[axis]


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of two (3,) vectors, in a tenth of the time that `np.cross` takes."""
    (x, y, z), (u, v, w) = a.tolist(), b.tolist()
    return np.array([y * w - z * v, z * u - x * w, x * v - y * u])


def metres(units: Units) -> float:
    """The length of one unit."""
    if isinstance(units, str) and units in UNITS:
        return UNITS[units]
    if isinstance(units, Real) and not isinstance(units, bool) and 1e-12 < float(units) < 1e12:
        return float(units)
    raise InputError(
        f"units is {units!r}: choose from {', '.join(UNITS)}, or give the metres to one unit"
    )


def units_of(scale: float) -> Units:
    """The name of the unit that is this many metres long; failing that, the number."""
    names = (name for name in UNITS if math.isclose(UNITS[name], scale, rel_tol=1e-5))
    return next(names, float(scale))


def in_units(units: Units) -> str:
    return f"in {units}" if isinstance(units, str) else f"at {units:.4g} m to a unit"


def parse_units(text: str) -> Units:
    """The value of a ``--units`` flag: a name, ``free`` or a number."""
    if text == FREE or text in UNITS:
        return text
    try:
        return metres(float(text))
    except (ValueError, InputError):
        raise InputError(
            f"units is {text!r}: choose from {', '.join(UNITS)}, {FREE}, "
            "or give the metres to one unit"
        ) from None


@dataclass(frozen=True)
class Frame:
    up: str = "z"
    units: Units = "m"
    origin: Vector = (0.0, 0.0, 0.0)  # the model's origin, in the file's coordinates
    turn: float = 0.0  # the yaw of the walls in the file
    vertical: Vector | None = None  # in a tilted scan, the true up; `up` is the axis nearest to it
    axis_scales: Vector | None = None  # metres to a unit of each of the file's axes, if they differ
    scale_estimated: bool = False  # no standard unit fitted, so `units` is an estimate

    def __post_init__(self) -> None:
        if not isinstance(self.up, str) or self.up not in UPS:
            raise InputError(f"up is {self.up!r}: choose from {', '.join(UPS)}")
        for units in self.units, *(self.axis_scales or ()):
            metres(units)

    @property
    def scale(self) -> float:
        """Metres to one of the file's units."""
        return metres(self.units)

    @property
    def box_scales(self) -> np.ndarray:
        """(3,): metres to a unit of a box's first, second and height."""
        height = self.axis_scales["xyz".index(self.up[-1])] if self.axis_scales else self.scale
        return np.array([self.scale, self.scale, height])

    @property
    def matrix(self) -> np.ndarray:
        """(3, 3): takes a column of offsets in the file to the model's."""
        return self.axes * np.array(self.axis_scales or self.scale)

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
        x = math.cos(self.turn) * first + math.sin(self.turn) * cross(up, first)
        return np.array([x, cross(up, x), up])

    def to_model(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) in the file -> (..., 3) float64."""
        return (points - np.array(self.origin)) @ self.matrix.T

    def to_file(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_model`."""
        return points @ np.linalg.inv(self.matrix).T + self.origin

    def boxes_to_model(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 7) in the file -> (K, 7) float64."""
        center, size, yaw = np.hsplit(boxes.astype(float), (3, 6))
        return np.hstack([self.to_model(center), size * self.box_scales, yaw - self.turn])

    def boxes_to_file(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse of `boxes_to_model`, with yaws from -pi to pi."""
        center, size, yaw = np.hsplit(boxes.astype(float), (3, 6))
        yaw = yaw + self.turn
        yaw -= math.tau * (yaw / math.tau).round()
        return np.hstack([self.to_file(center), size / self.box_scales, yaw])

    def to_dict(self) -> dict[str, Any]:
        """What the JSON form says of the frame. Keys that do not apply are left out."""
        facts = {
            "up": self.up,
            "vertical": self.vertical,
            "units": self.units,
            "axis_scales": self.axis_scales,
            "scale_estimated": self.scale_estimated,
        }
        return {key: value for key, value in facts.items() if value}

    def __str__(self) -> str:
        facts = [f"{self.up} up", in_units(self.units) + " (estimated)" * self.scale_estimated]
        if (height := self.box_scales[2]) != self.scale:
            facts.append(f"heights {in_units(units_of(height))}")
        if self.vertical is None:
            facts.append(f"floor at {self.up[-1]} = {self.origin['xyz'.index(self.up[-1])]:z.2f}")
        else:
            facts.append(f"tilted by {math.degrees(self.tilt):.0f} degrees")
        turn = math.degrees(self.turn)
        facts.append(f"walls at {turn:.0f} degrees" if turn else "walls along the axes")
        return ", ".join(facts)
