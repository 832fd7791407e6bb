"""The small network that judges a view of a scan. `training.judge` trains it on simulated rooms."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from sparse_cmr3d.ops.cpu.jit import kernel
from sparse_cmr3d.scans.views import View

WEIGHTS = Path(__file__).with_suffix(".safetensors")
UPRIGHT, MISREAD, NO_BUILDING = range(3)  # what a view can be
CORRECTIONS = np.linspace(-0.8, 0.8, 33)  # the log of the true scale over that of the view
AS_SHOWN = len(CORRECTIONS) // 2  # the index of no correction
CONVOLUTIONS, DENSE = ("conv1", "conv2", "conv3"), ("dense1", "dense2", "out")


class Verdict(NamedTuple):
    upright: float  # the log odds that the view is of a building, upright, near its floor and scale
    no_building: float  # and that it is of no building, however it is stood
    scales: np.ndarray  # if it is upright, the chance of each of the `CORRECTIONS`
    floors: np.ndarray  # and, for each of them, the height of the floor above the view's base


def judge(view: View) -> Verdict:
    kinds, scales, floors = np.split(outputs(view, _weights()), (3, 3 + len(CORRECTIONS)))
    upright, misread, no_building = kinds
    chances = np.exp(scales - scales.max())
    return Verdict(
        upright - np.logaddexp(misread, no_building),
        no_building - np.logaddexp(upright, misread),
        chances / chances.sum(),
        floors,
    )


def outputs(view: View, weights: dict[str, np.ndarray]) -> np.ndarray:
    """Convolutions over the plan, with heights as channels; pooled, then dense layers."""
    x = view.grid
    for name in CONVOLUTIONS:
        x = _layer(x, weights[name], weights[f"{name}.bias"])
    x = np.maximum(x, 0).reshape(-1, x.shape[-1])
    x = np.concatenate([x.mean(0), x.max(0), view.profile])[None, None]
    for name in DENSE:
        x = _layer(x, weights[name], weights[f"{name}.bias"])
    return x[0, 0].astype(float)


@cache
def _weights() -> dict[str, np.ndarray]:
    return {name: array.astype(np.float32) for name, array in load_file(WEIGHTS).items()}


def _layer(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """ReLU, then a (K, K, C, D) convolution of stride 2: (S, S, C) -> (S / 2, S / 2, D)."""
    side = (len(x) + 1) // 2
    out = np.empty((side, side, len(bias)), np.float32)
    out[:] = bias
    _convolve(x, weight, np.empty(x.shape[-1], np.uint32), out)
    return out


@kernel(fastmath=True)
def _convolve(x: np.ndarray, weight: np.ndarray, active: np.ndarray, out: np.ndarray) -> None:
    """Most inputs are zero, and skipped. BLAS would wake threads that then spin beside torch's."""
    size = len(weight)
    pad = (size - 1) // 2
    for i in range(len(x)):
        for j in range(len(x)):
            count = 0
            for channel in range(x.shape[2]):
                active[count] = channel
                count += x[i, j, channel] > 0
            for a in range((i + pad) % 2, size, 2):
                for b in range((j + pad) % 2, size, 2):
                    row, column = (i + pad - a) // 2, (j + pad - b) // 2
                    if 0 <= row < len(out) and 0 <= column < len(out):
                        sums = out[row, column]
                        for k in range(count):
                            value, taps = x[i, j, active[k]], weight[a, b, active[k]]
                            for d in range(len(sums)):
                                sums[d] += value * taps[d]
