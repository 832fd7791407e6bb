"""How likely each up and each unit is before the points are looked at."""

from dataclasses import dataclass

import numpy as np

from sparse_cmr3d.structures.frame import FREE, UNITS, UPS, Units, nearest_axis, units_of

# Rough shares of all files. They settle only what the judge leaves open.
LEVEL_UPS = {"z": 0.6, "y": 0.2, "-y": 0.02, "x": 0.004, "-z": 0.004, "-x": 0.002}
TILTED_UPS = {"z": 0.05, "y": 0.03, "-y": 0.06, "x": 0.005, "-z": 0.01, "-x": 0.005}
STANDARD_UNITS = {"m": 0.75, "mm": 0.1, "cm": 0.05, "ft": 0.025, "in": 0.005}
NO_TRUE_SCALE = 0.07 / 7  # as a density: such files spread over a range of e ** 7
NO_BUILDING = 0.01
FALSE_DECLARATION = 0.03  # converters often leave a glTF file with z up, or in millimetres
CAMERA_UPS = {"z": "-y", "-z": "y"}  # by the axis that it looks along; z for the others
LEVEL = np.cos(np.radians(6))


@dataclass(frozen=True)
class Prior:
    """What the user gave is certain, and what the file declares is nearly so."""

    up: str | None = None
    units: Units | None = None
    declared_up: str | None = None
    declared_scale: float | None = None
    camera_up: np.ndarray | None = None  # (3,) towards the top of a depth image

    @property
    def has_scale(self) -> bool:
        return self.units not in (None, FREE)

    @property
    def ups(self) -> list[str]:
        return [self.up] if self.up else list(UPS)

    @property
    def usual_ups(self) -> list[str]:
        """Those worth trying before all the others."""
        if known := self.up or self.declared_up:
            return [known]
        return ["z", "y"] if self.camera_up is None else [nearest_axis(self.camera_up)]

    @property
    def usual_units(self) -> Units:
        """The likeliest; for a scan with no true scale, only somewhere to start."""
        if self.units is not None and self.has_scale:
            return self.units
        return units_of(self.declared_scale) if self.declared_scale else "m"

    def of_vertical(self, vertical: np.ndarray) -> float:
        name = nearest_axis(vertical)
        is_level = vertical @ UPS[name] > LEVEL
        if self.up or name == self.declared_up:
            return 1.0 if is_level else 0.1
        share = (LEVEL_UPS if is_level else TILTED_UPS)[name]
        if not is_level and "x" not in name:  # cameras look down far more than they lean sideways
            share *= 0.1 + 0.9 * np.exp(-((vertical[0] / 0.3) ** 2))
        if self.declared_up:
            return share * FALSE_DECLARATION
        if self.camera_up is not None:
            return max(share / 10, np.exp(5 * (vertical @ self.camera_up - 1)))
        return share

    @property
    def of_units(self) -> dict[Units, float]:
        """The chance of each unit; for `FREE`, the density over the log of the scale."""
        if self.units is not None:
            return {self.units: 1 / 7 if self.units == FREE else 1.0}
        shares: dict[Units, float] = {name: STANDARD_UNITS[name] for name in UNITS}
        shares[FREE] = NO_TRUE_SCALE
        if self.declared_scale is None:
            return shares
        return {name: FALSE_DECLARATION * share for name, share in shares.items()} | {
            self.usual_units: 1.0
        }


def camera_up(points: np.ndarray) -> np.ndarray | None:
    """If (N, 3) points are one depth frame with its camera at the origin, the image's usual up."""
    name = nearest_axis(points[:: 1 + len(points) // 100].sum(0))
    axis, some = "xyz".index(name[-1]), points[:: 1 + len(points) // 3000]
    depth, distance = some @ np.array(UPS[name], float), np.sqrt(np.einsum("ij,ij->i", some, some))
    ahead = depth > 0.5 * distance
    if np.count_nonzero(ahead) < max(0.99 * np.count_nonzero(distance), 100):
        return None
    depth = depth[ahead]
    image = np.delete(some[ahead], axis, 1) / depth[:, None]
    # A room that merely lies away from the origin is off the camera's axis, or all far away.
    on_axis = image.min(0).max() < 0 < image.max(0).min() and np.ptp(image, axis=0).min() > 0.4
    if not on_axis or depth.min() > 0.7 * depth.max():
        return None
    # A camera sees one surface along each ray; a room seen from outside has two or more.
    pixels = (image / np.ptp(image, axis=0) * np.sqrt(len(image))).round() @ (1, 1e4)
    order = np.lexsort((depth, pixels))
    steps = np.diff(np.log(depth[order]))[np.diff(pixels[order]) == 0]
    if len(steps) > 20 and np.mean(steps > 0.1) < 0.1:
        return np.array(UPS[CAMERA_UPS.get(name, "z")], float)
    return None
