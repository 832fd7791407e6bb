"""Point, voxel and box operators."""

from sparse_cmr3d.ops.boxes import box_iou, count_points_in_boxes, nms, paired_iou, points_in_boxes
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
