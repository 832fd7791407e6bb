"""Point, voxel and box operators."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sparse_cmr3d.ops.boxes import (
        box_iou,
        count_points_in_boxes,
        nms,
        paired_iou,
        points_in_boxes,
    )
    from sparse_cmr3d.ops.dispatch import backend
    from sparse_cmr3d.ops.points import (
        ball_query,
        farthest_point_sample,
        gather_rows,
        interpolate,
        three_nearest,
    )

__all__ = [
    "backend",
    "ball_query",
    "box_iou",
    "count_points_in_boxes",
    "farthest_point_sample",
    "gather_rows",
    "interpolate",
    "nms",
    "paired_iou",
    "points_in_boxes",
    "three_nearest",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that a scan can be read and levelled while torch loads."""
    if name in __all__:
        for family in ("dispatch", "points", "boxes"):
            if found := getattr(import_module(f"{__name__}.{family}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
