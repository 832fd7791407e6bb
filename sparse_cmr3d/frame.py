"""How a file's coordinates relate to the model's: metres, z up, near the origin."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Frame:
    up: str = "z"
    units: str = "m"
