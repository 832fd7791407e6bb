"""What carries out the sparse U-Net's convolutions: our operators, or MinkowskiEngine."""

import collections.abc
import warnings
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.ops.sparse_conv import sparse_conv, sparse_conv_relu, transpose_map
from sparse_cmr3d.ops.voxels import Voxels, child_map, neighbor_map, voxel_coordinates


class Route(Protocol):
    """A convolution from the voxels of one level to those of the same level or an adjacent one."""

    @property
    def rows(self) -> int:
        """The voxels that it ends at, padding included."""

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor: ...

    def fused(self, x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None) -> Tensor:
        """``relu(convolve(x, weight) + bias + residual)``."""


class Engine(Protocol):
    """The routes through one batch's voxels. Level 0 is the finest."""

    def __init__(self, maps: Any) -> None: ...

    @staticmethod
    def maps(levels: list[Voxels]) -> Any:
        """What the engine needs to know of the voxels, as tensors."""

    def route(self, source: int, target: int) -> Route: ...


class _TableRoute(NamedTuple):
    table: Tensor
    symmetric: bool = False

    @property
    def rows(self) -> int:
        return self.table.shape[0]

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        return sparse_conv(x, weight, self.table, self.symmetric)

    def fused(self, x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None) -> Tensor:
        return sparse_conv_relu(x, weight, self.table, bias, residual)


class Tables(NamedTuple):
    children: Tensor  # (V, 8) int32
    neighbors: Tensor  # (V, 27) int32


class Native:
    """Kernel maps are built once a level, with the geometry. Level 0 is only read from."""

    def __init__(self, maps: list[Tables]) -> None:
        self.tables = dict(enumerate(maps, 1))

    @staticmethod
    def maps(levels: list[Voxels]) -> list[Tables]:
        return [
            Tables(child_map(fine, coarse), neighbor_map(coarse.keys, coarse.starts))
            for fine, coarse in pairwise(levels)
        ]

    def route(self, source: int, target: int) -> Route:
        children, neighbors = self.tables[target]
        if source == target:
            return _TableRoute(neighbors, symmetric=True)
        if source < target:
            return _TableRoute(children)
        return _TableRoute(transpose_map(self.tables[source].children, neighbors.shape[0]))


class _MinkowskiRoute(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]
    rows: int

    def convolve(self, x: Tensor, weight: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # it has no bfloat16
            return self.function.apply(x.to(weight.dtype), weight, *self.arguments)

    def fused(self, x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor | None) -> Tensor:
        y = self.convolve(x, weight).add_(bias)
        return (y if residual is None else y.add_(residual)).relu_()


class Minkowski:
    """The library is given each level's coordinates, and builds and caches its own kernel maps."""

    def __init__(self, maps: list[Tensor]) -> None:
        if not maps[0].is_cpu:
            raise InputError("backbone.engine=minkowski runs on the CPU only: add device=cpu")
        self.library = _minkowski()
        kind = self.library.CoordinateMapType.CPU
        self.manager = self.library.CoordinateManager(D=3, coordinate_map_type=kind)
        # On the CPU, distinct coordinates keep their rows.
        self.keys = [
            self.manager.insert_and_map(coordinates, [2**level] * 3)[0]
            for level, coordinates in enumerate(maps)
        ]
        self.rows = [len(coordinates) for coordinates in maps]

    @staticmethod
    def maps(levels: list[Voxels]) -> list[Tensor]:
        return [voxel_coordinates(voxels, level) for level, voxels in enumerate(levels)]

    def route(self, source: int, target: int) -> Route:
        library, up = self.library, source > target
        size, stride = (3, 1) if source == target else (2, 2)
        kernel = library.KernelGenerator(size, stride, dilation=1, is_transpose=up, dimension=3)
        function = (
            library.MinkowskiConvolutionTransposeFunction
            if up
            else library.MinkowskiConvolutionFunction
        )
        ends = self.keys[source], self.keys[target]
        mode = import_module("MinkowskiEngineBackend._C").ConvolutionMode.DEFAULT
        return _MinkowskiRoute(function, (kernel, mode, *ends, self.manager), self.rows[target])


def find_engine(name: str) -> type[Engine]:
    engines: dict[str, type[Engine]] = {"native": Native, "minkowski": Minkowski}
    if name not in engines:
        raise InputError(f"backbone.engine must be native or minkowski, not {name!r}")
    if name == "minkowski" and find_spec("MinkowskiEngine") is None:
        raise InputError("backbone.engine=minkowski needs MinkowskiEngine: run `make minkowski`")
    return engines[name]


@cache
def _minkowski() -> ModuleType:
    # Its last release imports a name that Python has since moved.
    vars(collections).setdefault("Sequence", collections.abc.Sequence)
    with warnings.catch_warnings(action="ignore"):  # that it was built without CUDA
        return import_module("MinkowskiEngine")
