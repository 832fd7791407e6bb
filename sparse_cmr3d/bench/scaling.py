"""The suite that shows how a backbone's time and memory grow with the scan."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sparse_cmr3d.bench.measure import each_of, interleave, peak_megabytes
from sparse_cmr3d.bench.plan import Case, Plan
from sparse_cmr3d.data.preprocess import Sample
from sparse_cmr3d.data.scene import Scene
from sparse_cmr3d.models import Backbone
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.runtime.devices import autocast

GAP = 0.5  # metres between copies of the room


@dataclass(frozen=True)
class ScalingResult:
    name: str
    points: int
    median_ms: float
    peak_mb: float | None


def run(plan: Plan, say: Callable[[str], None]) -> list[ScalingResult]:
    scene, device, settings, results = plan.loaded[0], plan.device, plan.settings, []
    for size in sorted(set(settings.sizes)):
        say(f"{size:,} points")
        calls = {case.name: _call(case, scene, size, device) for case in plan.cases}
        jobs = {name: each_of([call], device) for name, call in calls.items()}
        for name, times in interleave(jobs, settings.rounds, settings.seconds).items():
            peak = peak_megabytes(calls[name], device)
            results.append(ScalingResult(name, size, 1000 * float(np.median(times)), peak))
    return results


def tiled(room: Sample, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count, 3) points and their features: copies of a room on a grid, the last one cut short."""
    copy, place = np.divmod(np.random.default_rng(0).permutation(count), len(room.points))
    source = np.argsort(room.points[:, 0])[place]
    row, column = np.divmod(copy, math.ceil(math.sqrt(copy.max() + 1)))
    shift = np.stack([column, row, 0 * row], 1) * (np.ptp(room.points, axis=0) + GAP)
    return (room.points[source] + shift).astype(np.float32), room.features[source]


@torch.no_grad()
def extract(
    backbone: Backbone,
    points: Tensor,
    features: Tensor,
    precision: str = "fp32",
    levels: bool = False,
) -> Any:
    """A backbone's whole work in inference, its geometry included: its seeds, or its ``levels``."""
    geometry = backbone.geometry(points)
    with autocast(points.device, precision):
        return (backbone.levels if levels else backbone)(points, features, geometry)


def _call(case: Case, scene: Scene, size: int, device: torch.device) -> Callable[[], object]:
    room = case.model.preprocess.scene(scene, np.random.default_rng(0))
    points, features = (torch.from_numpy(part)[None].to(device) for part in tiled(room, size))
    backbone = folded(case.model.network.backbone).to(device)
    levels = case.model.network.head.takes_levels
    return partial(extract, backbone, points, features, case.config.precision, levels)
