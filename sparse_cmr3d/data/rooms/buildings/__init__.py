"""Simulated scans of whole flats and buildings, with each object's true storey and room.

`layout` draws the rooms and doorways, `furnishing` fills them with objects taken from simulated
rooms, and `scanning` covers walls, floors and stairs with points.
"""

from sparse_cmr3d.data.rooms.buildings.dataset import Buildings, SimulatedBuilding

__all__ = ["Buildings", "SimulatedBuilding"]
