"""Which storey and which room a thing is in."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sparse_cmr3d.scans.storeys import Storey, find_storeys, storeys_of

if TYPE_CHECKING:
    from sparse_cmr3d.scans.rooms import FloorPlan


class Building:
    """The storeys and rooms of a levelled scan's (N, 3) points, worked out when first asked for.

    Both are counted from 0. Rooms are numbered through the whole building, from the lowest storey.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.points = points

    @cached_property
    def storeys(self) -> list[Storey]:
        return find_storeys(self.points)

    @cached_property
    def plans(self) -> list["FloorPlan"]:
        """One for each storey."""
        from sparse_cmr3d.scans.rooms import find_rooms  # SciPy, which `storeys` can do without

        numbers = storeys_of(self.points, self.storeys)
        plans: list[FloorPlan] = []
        for number, storey in enumerate(self.storeys):
            own = self.points[numbers == number]
            own[:, 2] -= storey.floor_under(own)
            plans.append(find_rooms(own, first=plans[-1].numbers.stop if plans else 0))
        return plans

    @property
    def room_count(self) -> int:
        return self.plans[-1].numbers.stop

    def storeys_of(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 7) -> (K,)"""
        return storeys_of(boxes, self.storeys)

    def rooms_of(self, boxes: np.ndarray) -> np.ndarray:
        """(K, 7) -> (K,). A door, a window or a picture is in the room nearest to its centre."""
        storeys, rooms = self.storeys_of(boxes), np.zeros(len(boxes), np.intp)
        for number in np.unique(storeys):
            rooms[storeys == number] = self.plans[number].rooms_of(boxes[storeys == number])
        return rooms
