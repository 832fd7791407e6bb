"""Simulated scans of furnished rooms.

`catalog` has the classes, shapes and colours of things, `layout` builds and furnishes a room with
them, and `sensor` covers it with small patches and turns those that a scanner sees into points.
"""

from sparse_cmr3d.data.rooms.dataset import Rooms

__all__ = ["Rooms"]
