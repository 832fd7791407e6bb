"""What everything in a room is built from: boxes that can be rounded, tapered and bent."""

import math
import random
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Point = tuple[float, float, float]

QUARTER = math.pi / 2
LEFT, RIGHT, FRONT, BACK, BOTTOM, TOP = 1, 2, 4, 8, 16, 32
ALL_FACES = 63
# A SHELL is a wall, floor or ceiling; a HOLLOW faces inwards; a CUT removes what was put before.
SOLID, SHELL, HOLLOW, CUT, MESH = range(5)


class Material(IntEnum):
    """What a part is made of, which decides the colours that it may have."""

    OWN = 0  # that of its object's class
    ANY = auto()
    WALL = auto()
    FLOOR = auto()
    CEILING = auto()
    TRIM = auto()
    DOOR = auto()
    CASEWORK = auto()
    STONE = auto()
    FABRIC = auto()
    LINEN = auto()
    PLASTIC = auto()
    APPLIANCE = auto()
    WHITE = auto()
    BLACK = auto()
    METAL = auto()
    SHADE = auto()
    LEAF = auto()
    BOOKS = auto()
    ART = auto()
    PRINT = auto()
    GLASS = auto()
    BLIND = auto()


class Rng(random.Random):
    """Scalar draws, several times cheaper than NumPy's."""

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.random()

    def around(self, reach: float) -> float:
        return reach * (2 * self.random() - 1)

    def skewed(self, low: float, high: float) -> float:
        """Mostly near ``low``."""
        return low + (high - low) * self.random() ** 2

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options: T) -> T:
        return options[int(self.random() * len(options))]

    def count(self, mean: float) -> int:
        """Anything from none to twice the mean."""
        return int(self(0, 2 * mean) + self.random())


class Part(NamedTuple):
    """A box standing on (x, y, z), leaned back by ``lean``, then turned by ``yaw``."""

    x: float
    y: float
    z: float
    width: float
    depth: float
    height: float
    yaw: float = 0.0
    lean: float = 0.0
    oval: float = 0.0  # seen from above: 0 a rectangle, 1 an ellipse
    puff: float = 0.0  # 0 a box, 1 an ellipsoid
    taper: float = 1.0  # the bottom's size over the top's
    bend: float = 0.0  # how far its two ends curve to the front
    folds: float = 0.0  # the depth of a curtain's waves
    hole: float = 0.0  # the share of its width and depth that is open at the top
    soft: float = 0.0  # the size of its lumps
    frail: float = 0.0  # how badly it scans: at 0.5, half of it is lost
    faces: int = ALL_FACES
    kind: int = SOLID
    material: float = Material.OWN
    first: int = 0  # a MESH's rows in its library, and the area that they cover
    rows: int = 0
    area: float = 0.0


@dataclass
class Shape:
    """An object centred on x = y = 0, standing on z = 0, with its front towards -y."""

    label: str | None  # a key of `classes.OBJECTS`
    width: float
    depth: float
    height: float
    top: float | None = None  # the height at which things can be put on it
    parts: list[Part] = field(default_factory=list)
    base: tuple[float, float] = (0.0, 0.0)  # its y and z, for the few shapes that stand elsewhere

    def box(self, *place_and_size: float, **style: Any) -> "Shape":
        self.parts.append(Part(*place_and_size, **style))  # type: ignore[arg-type]
        return self

    def slab(self, z: float, height: float, **style: Any) -> "Shape":
        """A box over the whole footprint."""
        return self.box(0, 0, z, self.width, self.depth, height, **style)

    def pair(self, x: float, *rest: float, **style: Any) -> "Shape":
        """A box at x, and another at -x."""
        return self.box(x, *rest, **style).box(-x, *rest, **style)

    def rod(self, start: Point, end: Point, thickness: float) -> "Shape":
        dx, dy, dz = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        yaw, lean = math.atan2(-dx, dy), math.atan2(math.hypot(dx, dy), dz)
        return self.box(*start, thickness, thickness, math.hypot(dx, dy, dz), yaw, lean)

    def legs(self, x: float, y: float, height: float, thickness: float, splay: float = 0) -> None:
        for a, b in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            self.rod((a * (x + splay), b * (y + splay), 0), (a * x, b * y, height), thickness)

    def star(self, reach: float, height: float, arms: int, turn: float) -> None:
        """A column on a foot of several arms."""
        self.box(0, 0, 0.08, 0.06, 0.06, height - 0.08, oval=1)
        for arm in range(arms):
            angle = turn + arm * math.tau / arms
            self.rod((0, 0, 0.12), (reach * math.cos(angle), reach * math.sin(angle), 0.04), 0.045)

    def basin(
        self, place: Point, size: Point, rim: float, drop: float, oval: float, taper: float
    ) -> "Shape":
        """A vessel that is open at the top and ``drop`` deep inside."""
        (x, y, z), (width, depth, height) = place, size
        hole = 1 - 2 * rim / min(width, depth)
        self.box(*place, *size, oval=oval, taper=taper, hole=hole)
        inside = (x, y, z + height - drop, width * hole, depth * hole, drop)
        narrowing = min(taper, 0.8)
        return self.box(*inside, oval=oval, taper=narrowing, kind=HOLLOW, faces=ALL_FACES - TOP)

    def made_of(self, material: Material) -> "Shape":
        """Give a material to the parts that have none yet."""
        self.parts = [p if p.material else p._replace(material=material) for p in self.parts]
        return self

    def hide_wall(self) -> "Shape":
        """Remove the wall behind a flat thing: the scanner cannot tell such close layers apart."""
        size = (self.width - 0.02, 0.08, self.height - 0.02)
        return self.box(0, self.depth / 2, 0.01, *size, kind=CUT)


class Pose(NamedTuple):
    x: float
    y: float
    z: float = 0.0
    yaw: float = 0.0

    def at(self, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0) -> "Pose":
        """A pose given in this one's axes."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return Pose(
            self.x + x * cos - y * sin, self.y + x * sin + y * cos, self.z + z, self.yaw + yaw
        )


def spread(length: float, count: int) -> list[float]:
    """The centres of ``count`` equal pieces of a length that is centred on zero."""
    return [length * ((i + 0.5) / count - 0.5) for i in range(count)]
