"""How far the counts are from the truth: equations 4 and 5 of the CMR3D paper."""

import numpy as np

from sparse_cmr3d.metrics import ERRORS


def counting_errors(counted: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    """(scenes, classes) counts -> each of `ERRORS`, (classes,). Every class must be in some scene.

    "r" divides a squared error by the true count plus one; "nz" is over the scenes with the class.
    """
    squared = (counted - true) ** 2.0
    relative = squared / (true + 1)
    every, holding = np.ones_like(true, bool), true > 0
    # Sorting makes the sums the same to the last bit in any order of scenes.
    values = [
        np.sqrt(np.sort(errors * scenes, 0).sum(0) / scenes.sum(0))
        for errors in (squared, relative)
        for scenes in (every, holding)
    ]
    return dict(zip(ERRORS, values, strict=True))
