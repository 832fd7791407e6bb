"""Furniture drawn from a folder of meshes by class."""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.cache import Arrays, cached
from sparse_cmr3d.data.reading import reading
from sparse_cmr3d.data.rooms.catalog.classes import OBJECTS
from sparse_cmr3d.data.rooms.catalog.mesh_surface import sample_surface
from sparse_cmr3d.data.rooms.catalog.parts import CUT, MESH, Rng, Shape
from sparse_cmr3d.errors import InputError

CLUTTER = "clutter"
SUFFIXES = (".obj", ".glb", ".ply", ".npz")
LIKENESS = 0.4  # a mesh whose size differs from a shape's by this log ratio is a third as likely


class Mesh(NamedTuple):
    size: tuple[float, float, float]
    area: float
    top: float | None  # the height of its largest level surface, as a share of its own
    first: int  # its rows in the library's samples
    rows: int


class Library:
    """Meshes that stand in for ``share`` of the built-in shapes of their class and size."""

    def __init__(self, folder: Path | None = None, share: float = 0.0) -> None:
        self.share = share
        self.meshes: dict[str | None, list[Mesh]] = defaultdict(list)
        samples, first = [np.zeros((0, 6), np.float32)], 0
        for label, path in _find(folder) if folder else ():
            rows, size, area = _load(path)
            self.meshes[label].append(Mesh(size, area, _top(rows, size, area), first, len(rows)))
            samples.append(rows)
            first += len(rows)
        self.samples = np.concatenate(samples)  # (N, 6): points and normals in a cube from -1 to 1
        self._log_sizes = {
            label: np.log([mesh.size for mesh in meshes]) for label, meshes in self.meshes.items()
        }

    def __len__(self) -> int:
        return sum(map(len, self.meshes.values()))

    def substitute(self, shape: Shape, fitted: bool, rng: Rng) -> Shape:
        """The shape, or a mesh in its stead: of about its own size, or the shape's if fitted."""
        if shape.label not in self.meshes or not rng.chance(self.share):
            return shape
        wanted = (shape.width, shape.depth, shape.height)
        misfit = np.square((self._log_sizes[shape.label] - np.log(wanted)) / LIKENESS).sum(1)
        # One mesh should not stand for all the variety of a class, nor an odd one be left unused.
        if not rng.chance(max(np.exp(-misfit).sum() / 2, 0.15)):
            return shape
        mesh = rng.choices(self.meshes[shape.label], np.exp(misfit.min() - misfit).tolist())[0]
        width, depth, height = wanted if fitted else (side * rng(0.9, 1.1) for side in mesh.size)
        size = (width, depth, height)
        area = mesh.area * (math.prod(size) / math.prod(mesh.size)) ** (2 / 3)
        top = mesh.top * height if mesh.top and shape.top else None
        result = Shape(shape.label, *size, top, [p for p in shape.parts if p.kind == CUT])
        y, z = shape.base
        if shape.label == "sink":  # a basin with no pedestal hangs on the wall
            z = max(shape.height - result.height, 0)
        return result.box(0, y, z, *size, kind=MESH, first=mesh.first, rows=mesh.rows, area=area)


def _find(folder: Path) -> list[tuple[str | None, Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder}: data.meshes is not a folder")
    found = []
    for path in sorted(folder.rglob("*")):
        names = path.relative_to(folder).parts
        if path.suffix.lower() not in SUFFIXES or any(name[0] == "." for name in names):
            continue
        label = names[0].replace("_", " ")
        if label not in (*OBJECTS, CLUTTER):
            known = ", ".join((*OBJECTS, CLUTTER))
            raise InputError(f"{path}: a mesh must be in a folder named one of: {known}")
        found.append((None if label == CLUTTER else label, path))
    if not found:
        raise InputError(f"{folder}: holds no meshes, such as chair/NAME.obj")
    return found


def _load(path: Path) -> tuple[np.ndarray, tuple[float, float, float], float]:
    """(N, 6) samples in the cube, the mesh's size and its area."""
    with reading(path):
        if path.suffix.lower() == ".npz":
            with path.open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
        else:
            arrays = cached("mesh-surface", [path], lambda: _sample(path))
        width, depth, height = map(float, arrays["size"])
        area = float(arrays["area"])
        rows = np.hstack([arrays["points"] / 32767, arrays["normals"] / 127 * arrays["size"]])
        sound = all(0 < value < math.inf for value in (width, depth, height, area))
        if rows.shape[1:] != (6,) or not (len(rows) and sound and np.isfinite(rows).all()):
            raise ValueError("it is not a sampled surface")
    return rows.astype(np.float32), (width, depth, height), area


def _sample(path: Path) -> Arrays:
    from sparse_cmr3d.io.read import read_scan

    scan = read_scan(path)
    try:
        if scan.faces is None:
            raise InputError("has points but no faces")
        return sample_surface(scan.points, scan.faces)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _top(rows: np.ndarray, size: tuple[float, float, float], area: float) -> float | None:
    level = rows[rows[:, 5] > 0.9 * size[2], 2]
    counts, edges = np.histogram(level, 16, (-1, 1.001))
    best = counts.argmax()
    if counts[best] / len(rows) * area < 0.3 * size[0] * size[1]:
        return None
    return (float(np.median(level[(edges[best] <= level) & (level < edges[best + 1])])) + 1) / 2
