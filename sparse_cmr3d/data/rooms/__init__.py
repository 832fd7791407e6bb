"""Simulated scans of furnished rooms.

`plans` lays out one of the `kinds` of room with shapes built from `parts` (or with `meshes`),
`surfaces` covers it with small patches, `scanner` finds those that a hand-held camera sees, and
`reconstruction` turns them into the rounded, warped and holed points of a real scan.
"""

from sparse_cmr3d.data.rooms.dataset import Rooms

__all__ = ["Rooms"]
