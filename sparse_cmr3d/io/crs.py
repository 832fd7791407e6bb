"""The units of a coordinate reference system, from its WKT or its GeoTIFF keys."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from sparse_cmr3d.structures.frame import UNITS

EARTH_RADIUS, ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438  # WGS 84
DEGREE, US_SURVEY_FOOT = math.pi / 180, 1200 / 3937

# WKT 1 and 2 keywords. A system that holds another, as a projection holds its globe, comes first.
KINDS = {
    "projected": ("PROJCS", "PROJCRS", "PROJECTEDCRS", "LOCAL_CS", "ENGCRS", "ENGINEERINGCRS"),
    "geocentric": ("GEOCCS",),
    "geographic": ("GEOGCS", "GEOGCRS", "GEOGRAPHICCRS", "GEODCRS", "GEODETICCRS"),
}
VERTICAL = ("VERT_CS", "VERTCS", "VERTCRS", "VERTICALCRS")
WEB_MERCATOR = re.compile(r"pseudo.mercator|web.mercator|mercator.auxiliary.sphere", re.IGNORECASE)

# GeoTIFF keys
MODEL, GEODETIC_CODE, GEOCENTRIC_UNIT, ANGLE_UNIT = 1024, 2048, 2052, 2054
PROJECTED_CODE, PROJECTED_UNIT, PROJECTED_UNIT_SIZE = 3072, 3076, 3077
VERTICAL_CODE, VERTICAL_UNIT = 4096, 4099
USER_DEFINED = 32767


@dataclass(frozen=True)
class System:
    kind: str  # one of `KINDS`, or "web mercator"
    across: float  # metres to a unit of x and y; radians, if they are longitude and latitude
    upward: float | None = None  # metres to a unit of z, where it is stated apart

    @property
    def is_level(self) -> bool:
        """Whether z is height."""
        return self.kind != "geocentric"

    def scale(self, points: np.ndarray) -> tuple[float, float, float] | None:
        """Metres to a unit of x, y and z around (N, 3) points. None if they cannot be in it."""
        some = points[:: 1 + len(points) // 10_000, :2] * self.across
        north = float(np.median(some[:, 1]))
        if self.kind == "web mercator":  # its metres shrink away from the equator
            latitude = math.atan(math.sinh(np.clip(north / EARTH_RADIUS, -9, 9)))
            (east, along), unit = _radii(latitude), self.across / EARTH_RADIUS
            return east * unit, along * math.cos(latitude) * unit, self.upward or 1.0
        if self.kind != "geographic":
            return self.across, self.across, self.upward or self.across
        # Some programs stamp WGS 84 on any file. A scan in degrees spans a tiny part of one.
        low, high = np.percentile(some, (5, 95), axis=0)
        if abs(north) > math.pi / 2 or (high - low).max() > 0.2 * DEGREE:
            return None
        east, along = _radii(north)
        return east * self.across, along * self.across, self.upward or 1.0


def _radii(latitude: float) -> tuple[float, float]:
    """Metres to a radian of longitude, and to one of latitude."""
    w = math.sqrt(1 - ECCENTRICITY_SQUARED * math.sin(latitude) ** 2)
    return EARTH_RADIUS * math.cos(latitude) / w, EARTH_RADIUS * (1 - ECCENTRICITY_SQUARED) / w**3


@dataclass
class Node:
    """``KEYWORD[value, ..., child, ...]``"""

    keyword: str
    values: list[str] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def find(self, keywords: tuple[str, ...]) -> Iterator["Node"]:
        for child in self.children:
            if child.keyword in keywords:
                yield child
            if child.keyword != "TARGETCRS":  # of a transformation, and not of the points
                yield from child.find(keywords)

    def units(self) -> list["Node"]:
        """A system's own units, or its axes', in order."""
        holders = [self, *(child for child in self.children if child.keyword == "AXIS")]
        units = [one for holder in holders for one in holder.children if "UNIT" in one.keyword]
        return [unit for unit in units if unit.factor > 0]

    @property
    def factor(self) -> float:
        """A unit's size in metres or radians, or 0."""
        name, size = [*self.values, "", ""][:2]
        if size in ("1", "1.0") and re.search("foot|feet", name, re.IGNORECASE):
            # Some programs name a foot and give it the size of a metre.
            return US_SURVEY_FOOT if "us" in name.lower() else UNITS["ft"]
        return float(size) if re.fullmatch(r"\d*\.?\d+\.?(e-?\d+)?", size, re.IGNORECASE) else 0.0


def from_wkt(text: str) -> System | None:
    """Only units are looked for, since files hold partial WKT that PROJ refuses."""
    root = _parse(text)
    heights = _heights(root)
    for kind, keywords in KINDS.items():
        for node in root.find(keywords):
            units = node.units()
            if not units:
                return None
            if kind == "geographic" and units[0].keyword == "LENGTHUNIT":
                kind = "geocentric"
            elif kind == "projected" and WEB_MERCATOR.search(text):
                kind = "web mercator"
            heights += [unit.factor for unit in units[2:3]]
            return System(kind, units[0].factor, heights[0] if heights else None)
    return None


def _parse(text: str) -> Node:
    stack = [root := Node("")]
    for keyword, end, value in re.findall(r'(\w+)\s*[\[(]|([\])])|("[^"]*"|[^\s,\[\]()]+)', text):
        if keyword:
            stack[-1].children.append(node := Node(keyword.upper()))
            stack.append(node)
        elif end:
            stack = stack[:-1] or [root]
        else:
            stack[-1].values.append(value)
    return root


def _heights(root: Node) -> list[float]:
    return [unit.factor for node in root.find(VERTICAL) for unit in node.units()]


def from_geotiff(keys: dict[int, float]) -> System | None:
    """A key that names a unit counts before the unit of a system's EPSG code."""
    projected = keys.get(MODEL, 1) == 1 or 0 < keys.get(PROJECTED_CODE, 0) < USER_DEFINED
    if projected and keys.keys() & {PROJECTED_CODE, PROJECTED_UNIT}:
        kind, code, unit = "projected", PROJECTED_CODE, _unit(keys.get(PROJECTED_UNIT))
        unit = unit or keys.get(PROJECTED_UNIT_SIZE)
    elif keys.get(MODEL) == 3:
        kind, code, unit = "geocentric", 0, _unit(keys.get(GEOCENTRIC_UNIT)) or 1.0
    elif keys.get(MODEL) != 1:
        kind, code, unit = "geographic", GEODETIC_CODE, _unit(keys.get(ANGLE_UNIT))
    else:
        return None
    system = from_wkt(_epsg(keys.get(code)))
    if unit:
        system = replace(system, across=unit) if system else System(kind, unit)
    if system is None:
        return None
    heights = [_unit(keys.get(VERTICAL_UNIT)), *_heights(_parse(_epsg(keys.get(VERTICAL_CODE))))]
    return replace(system, upward=next(filter(None, heights), system.upward))


def _epsg(code: float | None) -> str:
    """The WKT of an EPSG code, or nothing."""
    if not code or code >= USER_DEFINED:
        return ""
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_epsg(int(code)).to_wkt()
    except CRSError:
        return ""


def _unit(code: float | None) -> float | None:
    """Metres or radians to the unit that has this EPSG code."""
    if not code or code >= USER_DEFINED:
        return None
    from pyproj.database import get_units_map

    sizes = {unit.code: unit.conv_factor for unit in get_units_map("EPSG").values()}
    return sizes.get(str(int(code)), DEGREE if code == 9122 else None)
