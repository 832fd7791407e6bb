"""A scan as models expect it: metres, z up, walls along the axes, an even density, no strays."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from sparse_cmr3d.io.read import read_scan
from sparse_cmr3d.scans.orient import find_frame
from sparse_cmr3d.scans.sampling import (
    BITS,
    fill,
    sample_faces,
    scramble,
    sum_by_key,
    thin,
    voxel_keys,
)
from sparse_cmr3d.scans.voxels import voxel_means
from sparse_cmr3d.structures.frame import FREE, Frame, Units
from sparse_cmr3d.structures.scan import Scan, chunks, naming

VOXELS = 0.01 * np.sqrt(2) ** np.arange(5)  # metres
ROOM_VOXELS = 80_000  # twice what a model draws
FLOOR_VOXELS = 4 * ROOM_VOXELS


@dataclass(frozen=True)
class Levelled:
    points: np.ndarray  # (N, 3) float32 in the model's frame, in a random order
    colors: np.ndarray | None  # (N, 3) float32, 0 to 1
    frame: Frame
    read: int  # the finite points in the file
    dropped: int  # and its other rows
    scan: Scan  # as it was read


def prepare(
    source: str | os.PathLike | np.ndarray | Scan,
    up: str | None = None,
    units: Units | None = None,
    voxel: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> Levelled:
    """Read a file or take an (N, 3+) array, find its frame, and level it."""
    if isinstance(source, Scan):
        name, scan = "the scan", source
    elif isinstance(source, np.ndarray):
        with naming(name := "the array"):
            scan = Scan.from_array(source)
    else:
        name, scan = str(source), read_scan(Path(source).expanduser())
    measured = scan.without_zeros()
    with naming(name):
        frame = find_frame(measured, up, None if units == FREE else units)
    points, colors = _level(measured, frame)
    if voxel is not None:
        means = voxel_means(points if colors is None else np.c_[points, colors], voxel)[0]
        points, colors = means[:, :3].copy(), None if colors is None else means[:, 3:].copy()
    if progress:
        progress(1.0)
    return Levelled(points, colors, frame, len(scan.points), scan.dropped, scan)


def _level(scan: Scan, frame: Frame) -> tuple[np.ndarray, np.ndarray | None]:
    """The mean point and colour of each voxel, so that no part of the scan outweighs the rest."""
    surface = sample_faces(scan, spacing=VOXELS[1] / frame.scale)
    grid = _grid(surface.points, frame)
    size, voxels = voxel_size(grid.to_model(thin(surface.points, 1_000_000)))
    if voxels > FLOOR_VOXELS:  # its small rooms need more points; the other tiles are thinned later
        size /= 2

    parts: list[tuple[np.ndarray, np.ndarray]] = []
    for rows in chunks(len(surface.points)):
        points = grid.to_model(surface.points[rows])
        colors = [] if surface.colors is None else [surface.colors[rows]]
        values = np.hstack([np.ones((len(points), 1)), points, *colors])
        parts.append(sum_by_key(voxel_keys(points, size), values))
        waiting = sum(len(keys) for keys, _ in parts[1:])
        if waiting > len(parts[0][0]) or (waiting and rows.stop >= len(surface.points)):
            parts = [sum_by_key(*map(np.concatenate, zip(*parts, strict=True)))]
    keys, sums = parts[0]

    means = sums[:, 1:] / sums[:, :1]
    order = scramble(keys).argsort()
    means = means[order[~_strays(means[:, :3])[order]]]
    if len(means) <= FLOOR_VOXELS:
        means = fill(means)
    return (
        frame.to_model(grid.to_file(means[:, :3])).astype(np.float32),
        None if surface.colors is None else (means[:, 3:] / 255).astype(np.float32),
    )


def _grid(points: np.ndarray, frame: Frame) -> Frame:
    """A frame fixed to the points by their moments, which no estimate's noise enters.

    So a copy of a scan that is moved, turned, scaled or sorted is cut into the very same voxels.
    """
    some = thin(points, 100_000)
    rough = Frame(frame.up, frame.units, tuple(np.median(some, 0)))
    reach = 10 * np.percentile(np.linalg.norm(rough.to_model(some), axis=1), 90)

    def near(grid: Frame) -> Iterator[np.ndarray]:
        for rows in chunks(len(points)):
            part = grid.to_model(points[rows])
            yield part.compress(np.einsum("ij,ij->i", part, part) <= reach**2, 0)

    sums = np.sum([(*np.ones(len(part)) @ part, len(part)) for part in near(rough)], 0)
    centred = replace(rough, origin=tuple(rough.to_file(sums[:3] / sums[3])))
    skew = np.sum([np.einsum("ij,ij->i", part, part) @ part for part in near(centred)], 0)
    return replace(centred, turn=np.arctan2(skew[1], skew[0]))


def voxel_size(points: np.ndarray) -> tuple[float, float]:
    """The coarsest that leaves a room enough points to draw from, and about how many that is."""
    coarse = 10 * VOXELS[0]
    keys = np.sort(voxel_keys(points, coarse))
    occupied = 1 + np.count_nonzero(np.diff(keys))
    size = max(VOXELS[occupied * (coarse / VOXELS) ** 2 >= ROOM_VOXELS], default=VOXELS[0])
    return size, occupied * (coarse / size) ** 2


def _strays(points: np.ndarray) -> np.ndarray:
    """(N,) whether a point has far fewer others around it than most do."""
    cells, cell, counts = np.unique(
        voxel_keys(points, 50 * VOXELS[0]), return_inverse=True, return_counts=True
    )
    around = np.zeros_like(counts)
    for x, y, z in product((-1, 0, 1), repeat=3):
        wanted = cells + ((x << 2 * BITS) + (y << BITS) + z)
        found = np.searchsorted(cells, wanted).clip(max=len(cells) - 1)
        around += counts[found] * (cells[found] == wanted)
    return around[cell] < np.median(around[cell]) / 50
