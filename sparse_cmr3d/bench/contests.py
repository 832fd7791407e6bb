"""The operators' jobs: who can do each, and how far apart their answers are."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.spatial import cKDTree
from torch import Tensor

from sparse_cmr3d import ops
from sparse_cmr3d.bench.scaling import extract
from sparse_cmr3d.config.build import build
from sparse_cmr3d.config.compose import compose
from sparse_cmr3d.models import Backbone
from sparse_cmr3d.models.backbones.sparse_engines import Minkowski
from sparse_cmr3d.models.layers.basic import folded
from sparse_cmr3d.ops.pooling import pooled_mlp
from sparse_cmr3d.ops.sparse_conv import sparse_conv
from sparse_cmr3d.ops.voxels import neighbor_map, voxel_coordinates, voxelize

CENTERS, RADIUS, NEIGHBORS = 2048, 0.2, 64  # as in PointNet++'s first layer
BOXES, VOXEL, WIDTH = 256, 0.04, 64
MINKOWSKI = "MinkowskiEngine"
Call = Callable[[], Any]


def relative_error(ours: Tensor, theirs: Tensor) -> float:
    return float((ours - theirs).norm() / ours.norm())


def share_unequal(ours: Tensor, theirs: Tensor) -> float:
    return float((ours != theirs).float().mean())


class Contest(NamedTuple):
    """One job on one scene. ``peers`` are named by their modules, and serve on a CPU."""

    ours: Call
    peers: dict[str, Call]
    difference: Callable[[Any, Any], float] = relative_error
    tolerance: float = 1e-3


def sampling(points: Tensor) -> Contest:
    count = min(CENTERS, points.shape[1])
    height = min(7, count.bit_length() - 1)  # of the peers' trees: 7 is fastest for a room

    def fpsample() -> np.ndarray:
        sample = import_module("fpsample").bucket_fps_kdline_sampling
        return sample(points[0].numpy(), count, height, 0)

    def quickfps() -> Tensor:
        return import_module("torch_quickfps").sample_idx(points, count, height, 0)

    def gaps(chosen: Tensor) -> Tensor:
        """From each sample to the nearest before it: unlike indices, these survive a tie."""
        distances = torch.cdist(chosen.double(), chosen.double())
        return (distances + torch.full_like(distances, torch.inf).triu()).amin(1)[1:]

    def difference(_: Tensor, index: Any) -> float:
        # fpsample starts where it likes, so ours is run again from the same point.
        theirs = points[0, torch.as_tensor(index).long().flatten()]
        cloud = torch.cat([theirs[:1], points[0]])
        ours = cloud[ops.farthest_point_sample(cloud[None], count)[0]]
        return relative_error(gaps(ours), gaps(theirs))

    peers = {"fpsample": fpsample, "torch_quickfps": quickfps}
    return Contest(partial(ops.farthest_point_sample, points, count), peers, difference)


def ball_query(points: Tensor) -> Contest:
    centers = _centers(points)

    def scipy() -> np.ndarray:
        tree, threads = _tree(points), torch.get_num_threads()
        return tree.query_ball_point(
            centers[0].numpy(), RADIUS, workers=threads, return_sorted=False
        )

    def difference(ours: Tensor, theirs: Any) -> float:
        if not isinstance(theirs, Tensor):  # whole balls, in any order
            theirs = torch.tensor(
                [(sorted(ball) + [-1] * NEIGHBORS)[:NEIGHBORS] for ball in theirs]
            )
        return share_unequal(ours, theirs)

    ours = partial(ops.ball_query, points, centers, RADIUS, NEIGHBORS)
    return Contest(ours, {"scipy": scipy}, difference)


def three_nearest(points: Tensor) -> Contest:
    wanted = _centers(points)
    known = wanted[:, : wanted.shape[1] // 2]

    def scipy() -> Tensor:
        return torch.from_numpy(_tree(known).query(wanted[0].numpy(), 3)[1])

    return Contest(lambda: ops.three_nearest(known, wanted)[0], {"scipy": scipy}, share_unequal)


def pooling(points: Tensor) -> Contest:
    centers = _centers(points)
    groups = ops.ball_query(points, centers, RADIUS, NEIGHBORS)
    shapes = (3, WIDTH), (WIDTH, WIDTH), (WIDTH,), (2 * WIDTH, WIDTH), (2 * WIDTH,)
    first, *rest = _random(points, *shapes)
    return Contest(partial(pooled_mlp, points @ first, centers @ first, groups, *rest), {})


def points_in_boxes(points: Tensor) -> Contest:
    boxes = _boxes(points)
    return Contest(lambda: ops.count_points_in_boxes(points, boxes).float(), {})


def box_iou(points: Tensor) -> Contest:
    boxes = _boxes(points)[0]
    return Contest(partial(ops.box_iou, boxes, boxes), {})


def nms(points: Tensor) -> Contest:
    boxes = _boxes(points)
    (scores,) = _random(points, boxes.shape[:2])
    ours = partial(ops.nms, boxes, scores, torch.zeros_like(scores, dtype=torch.int64), 0.25)
    return Contest(ours, {}, share_unequal)


def convolution(points: Tensor) -> Contest:
    (voxels,) = voxelize(points, VOXEL)
    coordinates = voxel_coordinates(voxels)
    rows, weight = _random(points, (len(coordinates), WIDTH), (27, WIDTH, WIDTH))
    return Contest(
        lambda: sparse_conv(rows, weight, neighbor_map(voxels.keys, voxels.starts)),
        {MINKOWSKI: lambda: Minkowski([coordinates]).route(0, 0).convolve(rows, weight)},
    )


def backbone_forward(points: Tensor) -> Contest:
    def forward(backbone: Backbone) -> Call:
        backbone = folded(backbone)
        return lambda: extract(backbone, points, points[..., 2:]).feature

    return Contest(*_on_each_engine(forward, points.device))


def backbone_backward(points: Tensor) -> Contest:
    def gradients(backbone: Backbone) -> tuple[Tensor, ...]:
        seeds = backbone(points, points[..., 2:], backbone.geometry(points))
        # Another thread would not see which backend is chosen.
        with torch.autograd.set_multithreading_enabled(False):
            return torch.autograd.grad(seeds.feature.square().mean(), list(backbone.parameters()))

    def difference(*both: tuple[Tensor, ...]) -> float:
        return relative_error(*(torch.cat([part.flatten() for part in parts]) for parts in both))

    calls = _on_each_engine(lambda backbone: partial(gradients, backbone), points.device)
    return Contest(*calls, difference, 2e-2)  # gradients jump where rounding tips a ReLU


CONTESTS: dict[str, Callable[[Tensor], Contest]] = {
    "farthest point sampling": sampling,
    "ball query": ball_query,
    "three nearest": three_nearest,
    "grouping and pooling": pooling,
    "points in boxes": points_in_boxes,
    "rotated IoU": box_iou,
    "NMS": nms,
    "kernel map and convolution": convolution,
    "sparse backbone, inference": backbone_forward,
    "sparse backbone, with backward": backbone_backward,
}


def _on_each_engine(
    job: Callable[[Backbone], Call], device: torch.device
) -> tuple[Call, dict[str, Call]]:
    def on(engine: str) -> Call:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            return job(build("backbone", _sparse_settings(), features=1, engine=engine).to(device))

    return on("native"), {MINKOWSKI: on("minkowski")} if find_spec(MINKOWSKI) else {}


@cache
def _sparse_settings() -> Any:
    return compose("backbone=sparse").backbone


def _centers(points: Tensor) -> Tensor:
    count = min(CENTERS, points.shape[1])
    return ops.gather_rows(points, ops.farthest_point_sample(points, count))


def _tree(points: Tensor) -> cKDTree:
    """Left unbalanced, which pays for a tree that is asked once."""
    return cKDTree(points[0].numpy(), balanced_tree=False, compact_nodes=False)


def _boxes(points: Tensor) -> Tensor:
    """(1, BOXES, 7), turned and about a metre wide, on points of the scene."""
    centers = points[:, :BOXES]
    sizes, yaws = _random(points, centers.shape, (*centers.shape[:2], 1))
    return torch.cat([centers, (0.3 * sizes).exp(), yaws], 2)


def _random(beside: Tensor, *shapes: tuple[int, ...]) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(beside.device) for shape in shapes]
