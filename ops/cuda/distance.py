# mypy: allow-untyped-defs
"""Distances in Triton kernels, rounded as on every other device."""

import triton
import triton.language as tl

EXACT = {"enable_fp_fusion": False}  # a launch option: a fused multiply-add would round once less


@triton.jit
def load_points(points, index, total):
    """The x, y and z of rows of (total, 3) points, NaN past the end."""
    row, real = points + 3 * index, index < total
    nan = float("nan")
    return tl.load(row, real, nan), tl.load(row + 1, real, nan), tl.load(row + 2, real, nan)


@triton.jit
def squared_distance(x, y, z, other_x, other_y, other_z):
    dx, dy, dz = x - other_x, y - other_y, z - other_z
    return dx * dx + dy * dy + dz * dz
