"""A residual U-Net on sparse voxels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparse_cmr3d.config.ranges import Count, Positive, Whole
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.models.backbones.base import Backbone, members
from sparse_cmr3d.models.backbones.sparse_engines import Route, find_engine
from sparse_cmr3d.models.layers.basic import Dense, Foldable, NormReLU
from sparse_cmr3d.ops.points import farthest_point_sample, gather_rows
from sparse_cmr3d.ops.voxels import rows_above, some_points, spread_sample, voxelize
from sparse_cmr3d.structures.features import Level, Scale, Seeds

SURROUND = 2  # the stage whose 3 x 3 x 3 voxels are the surround of a contrast
CONTRAST_GAIN = 1.5
FIRST_WEIGHT = "encoder.0.enter.weight"


class VoxelGeometry(NamedTuple):
    """Level 0 holds the input voxels, and level i those of stage i, 2**i times as large."""

    point_rows: Tensor  # (B, N) int32: each point's voxel at level 0
    occupied: Tensor  # (V,) bool: its length is that of level 0, padding included
    live: list[Tensor]  # a scalar a stage: its voxels, without padding
    maps: Any  # the engine's
    seeds: Tensor | None  # (B, S) int32: the seeds' points
    seed_rows: list[Tensor]  # (B, S) int32 a stage: their voxels
    sources: list[Tensor]  # (V,) a stage, for `levels`: a point in each voxel, of the B * N
    parents: list[Tensor]  # (V,) a stage but the last: each voxel's row in the next
    surround: Tensor | None = None  # (V,): each input voxel's row at the stage of that name


class Conv(Foldable):
    """Sparse convolution over a cube of ``size`` voxels a side, batch norm, ReLU."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(size**3, inputs, outputs))
        nn.init.normal_(self.weight, std=(2 / (size**3 * inputs)) ** 0.5)
        self.norm: NormReLU | None = NormReLU(outputs)

    def fold(self) -> None:
        if self.norm is not None:
            scale, shift = self.norm.affine()
            self.weight = nn.Parameter(self.weight * scale)
            self.bias, self.norm = nn.Parameter(shift), None

    def forward(
        self, x: Tensor, route: Route, live: Tensor, residual: Tensor | None = None
    ) -> Tensor:
        if self.norm is None:
            return route.fused(x, self.weight, self.bias, residual)
        y = route.convolve(x, self.weight)
        # The norm is faster without a count.
        unpadded = live.is_cpu and not torch.compiler.is_compiling() and int(live) == len(y)
        return self.norm(y, residual, None if unpadded else live)


class Block(nn.Module):
    """Two submanifold convolutions and a shortcut."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Conv(width, width, 3), Conv(width, width, 3)

    def forward(self, x: Tensor, within: Route, live: Tensor) -> Tensor:
        return self.second(self.first(x, within, live), within, live, residual=x)


class Down(nn.Module):
    """A stage of the encoder: double the voxels' size, then residual blocks."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.enter = Conv(inputs, outputs, 2)
        self.blocks = nn.ModuleList(Block(outputs) for _ in range(depth))

    def forward(self, x: Tensor, down: Route, within: Route, live: Tensor) -> Tensor:
        x = self.enter(x, down, live)
        for block in self.blocks:
            x = block(x, within, live)
        return x


class Up(nn.Module):
    """A stage of the decoder: halve the voxels' size, add the encoder's features, and mix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.enter, self.mix = Conv(inputs, outputs, 2), Conv(outputs, outputs, 3)

    def forward(self, x: Tensor, skip: Tensor, up: Route, within: Route, live: Tensor) -> Tensor:
        return self.mix(self.enter(x, up, live, residual=skip), within, live)


class SparseUNet(Backbone):
    """Stage i has voxels ``voxel * 2**i`` wide, counting from 1, and is decoded if i >= ``decode``.

    A seed reads its voxel at every stage, decoded or not, and its own place in each of them: fine
    detail reaches it without a decoder at the fine, costly stages. The decoded stages are also the
    levels, whose voxels each have their own features and their parent's.

    With ``contrast``, an input voxel also has how each of its features differs from those round it.
    A convolution cannot work that out: it does not divide by the number of occupied neighbours.
    """

    def __init__(
        self,
        features: int = 1,
        voxel: Positive = 0.04,
        widths: Sequence[Count] = (32, 64, 128, 128),
        depths: Sequence[Whole] = (1, 2, 1, 1),
        decode: int = 1,
        seeds: Count = 1024,
        sampling: str = "voxels",
        width: Count = 256,
        engine: str = "native",
        contrast: bool = False,
    ) -> None:
        super().__init__()
        stages = len(widths)
        if len(depths) != stages:
            raise InputError("backbone.widths and backbone.depths need one entry a stage each")
        if not 1 <= decode <= stages:
            raise InputError(f"backbone.decode must be a stage from 1 to {stages}, not {decode}")
        if sampling not in ("voxels", "farthest"):
            raise InputError(f"backbone.sampling must be voxels or farthest, not {sampling!r}")
        if not min(voxel, seeds, width, *widths) > 0 or min(depths) < 0:
            raise InputError("backbone.voxel, seeds and widths must be positive, depths 0 or more")
        if contrast and stages < SURROUND:
            raise InputError(f"backbone.contrast needs {SURROUND} stages or more")
        self.voxel, self.decode, self.seeds, self.sampling = voxel, decode, seeds, sampling
        self.width, self.widths, self.engine = width, list(widths), find_engine(engine)
        self.contrast = contrast

        channels = 4 + features * (3 if contrast else 1)
        steps = zip(pairwise((channels, *widths)), depths, strict=True)
        self.encoder = nn.ModuleList(Down(a, b, depth) for (a, b), depth in steps)
        decoded = reversed(list(widths)[decode - 1 :])
        self.decoder = nn.ModuleList(Up(a, b) for a, b in pairwise(decoded))
        inputs = sum(widths) + 3 * stages + features
        self.spare = -inputs % 8  # tensor cores need aligned rows
        self.output: Dense | None = Dense(inputs + self.spare, width)

    @property
    def scales(self) -> list[Scale]:
        widths = zip(self.widths, [*self.widths[1:], 0], strict=True)
        scales = [Scale(self.voxel * 2**i, sum(both)) for i, both in enumerate(widths, 1)]
        return scales[self.decode - 1 :]

    def keep_levels_only(self) -> None:
        self.output = None

    def geometry(self, points: Tensor) -> VoxelGeometry:
        try:
            levels = voxelize(points, self.voxel, 1 + len(self.encoder))
        except ValueError as error:
            raise InputError(str(error)) from None
        stages, seeds = levels[1:], None
        seed_rows, sources, parents = [], [], []
        if self.output is None:
            sources = [some_points(stage) for stage in stages]
            parents = [rows_above(fine, coarse) for fine, coarse in pairwise(stages)]
        else:
            if self.sampling == "farthest":
                index = farthest_point_sample(points, self.seeds)
            else:
                index = spread_sample(levels[self.decode], self.seeds)
            seeds, seed_rows = index.int(), [stage.rows.gather(1, index) for stage in stages]
        return VoxelGeometry(
            levels[0].rows.clone(),  # a view would take every level along when it is pickled
            torch.ones_like(levels[0].keys, dtype=torch.bool),
            [stage.starts[-1].clone() for stage in stages],
            self.engine.maps(levels),
            seeds,
            seed_rows,
            sources,
            parents,
            rows_above(levels[0], levels[SURROUND]) if self.contrast else None,
        )

    def levels(self, points: Tensor, features: Tensor, geometry: VoxelGeometry) -> list[Level]:
        read, levels = self._stages(points, features, geometry), []
        for i in range(self.decode - 1, len(read)):
            source, feature, span = geometry.sources[i], read[i], 2 ** (i + 1)
            if i + 1 < len(read):
                above = read[i + 1].index_select(0, geometry.parents[i].clamp(min=0))
                feature = torch.cat([feature, above], 1)
            inside = points.flatten(0, 1).index_select(0, source.clamp(min=0)).float()
            center = ((inside * (1 / self.voxel) / span).floor() + 0.5) * (span * self.voxel)
            levels.append(Level(center, feature, source, members(source, points)))
        return levels

    def forward(self, points: Tensor, features: Tensor, geometry: VoxelGeometry) -> Seeds:
        assert self.output is not None and geometry.seeds is not None
        read = self._stages(points, features, geometry)
        index = geometry.seeds.long()
        position = gather_rows(points, index)
        sizes = 2 ** torch.arange(1, len(read) + 1, device=position.device)[:, None]
        places = self._offsets(position[:, :, None] / sizes).flatten(2)
        own = functional.pad(torch.cat([places, gather_rows(features, index)], 2), (0, self.spare))
        parts = [
            voxels.index_select(0, rows.flatten()).unflatten(0, rows.shape)
            for voxels, rows in zip(read, geometry.seed_rows, strict=True)
        ]
        return Seeds(position, self.output(torch.cat([*parts, own.to(read[0].dtype)], 2)), index)

    def _stages(self, points: Tensor, features: Tensor, geometry: VoxelGeometry) -> list[Tensor]:
        """Each stage's (V, width) features: the decoder's where it reaches, else the encoder's."""
        route = self.engine(geometry.maps).route
        stages = list(enumerate(geometry.live, 1))
        x, read = self._voxel_means(points, features, geometry), []
        if geometry.surround is not None:
            x = _with_contrast(x, geometry.surround, route(SURROUND, SURROUND))
        for (stage, live), down in zip(stages, self.encoder, strict=True):
            x = down(x, route(stage - 1, stage), route(stage, stage), live)
            read.append(x)
        for (stage, live), up in zip(stages[-2::-1], self.decoder, strict=False):
            x = up(x, read[stage - 1], route(stage + 1, stage), route(stage, stage), live)
            read[stage - 1] = x
        return read

    def _offsets(self, points: Tensor) -> Tensor:
        """From the centres of their voxels at level 0, -1 to 1. Rounds as `voxelize` does."""
        return (points.float() * (1 / self.voxel)).remainder(1) * 2 - 1

    def _voxel_means(self, points: Tensor, features: Tensor, geometry: VoxelGeometry) -> Tensor:
        """(V, 4 + F): a 1 that tells a voxel from a gap, and its points' offsets and features."""
        values = functional.pad(torch.cat([self._offsets(points), features], 2), (1, 0), value=1)
        sums = values.new_zeros((geometry.occupied.shape[0], values.shape[2]))
        rows = geometry.point_rows.view(-1, 1).long().expand(-1, values.shape[2])
        sums.scatter_add_(0, rows, values.flatten(0, 1))
        return sums / sums[:, :1].clamp(min=1)


def toggled_contrast(weight: Tensor, contrast: bool) -> Tensor:
    """The first convolution's weight, for a backbone whose ``contrast`` is the other way."""
    if not contrast:
        return torch.cat([weight[:, :4], weight[:, 4::3]], 1)
    features = functional.pad(weight[:, 4:, None], (0, 0, 0, 2)).flatten(1, 2)
    return torch.cat([weight[:, :4], features], 1)


def _with_contrast(x: Tensor, surround: Tensor, within: Route) -> Tensor:
    """(V, 4 + F) -> (V, 4 + 3F): each feature, then its contrast, then the size of that."""
    values, rows = torch.cat([x[:, :1], x[:, 4:]], 1), surround.clamp(min=0).long()
    width = values.shape[1]
    sums = values.new_zeros((within.rows, width))
    sums.scatter_add_(0, rows[:, None].expand(-1, width), values)
    with torch.autocast(x.device.type, enabled=False):
        adding = torch.eye(width, dtype=x.dtype, device=x.device).repeat(27, 1, 1)
        sums = within.convolve(sums, adding)
    means = (sums[:, 1:] / sums[:, :1].clamp(min=1)).index_select(0, rows)
    contrast = (CONTRAST_GAIN * (x[:, 4:] - means)).tanh()
    return torch.cat([x[:, :4], torch.stack([x[:, 4:], contrast, contrast.abs()], 2).flatten(1)], 1)
