"""The direction of the walls in a part of a building."""

import numpy as np

BIN = 0.08  # metres
SAMPLES = 1500
GAIN = 1.25  # how much better than the axes another direction must fit


def wall_angle(plan: np.ndarray) -> float:
    """The yaw, within 45 degrees of 0, along which most of (N, 2) points line up.

    It is 0 unless another fits clearly better: a frame has put the main walls along the axes.
    """
    plan = plan[:: 1 + len(plan) // SAMPLES]
    if len(plan) == 0:
        return 0.0
    plan = plan - plan[0]
    angles = np.radians(np.arange(-45, 135))
    bins = ((np.c_[np.cos(angles), np.sin(angles)] / BIN).astype(np.float32) @ plan.T).round()
    bins = (bins - bins.min()).astype(np.intp)
    # The sum of squared counts is largest where a wall falls into one bin.
    sharpness = np.array([np.square(np.bincount(row)).sum() for row in bins]).reshape(2, 90).sum(0)
    best = sharpness.argmax()
    return float(angles[best]) if sharpness[best] > GAIN * sharpness[43:48].max() else 0.0
