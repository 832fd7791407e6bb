import math

import numpy as np
import pytest
import torch
from operator_support import every_backend, runner
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from triton_support import DEVICE, compile_kernels

from sparse_cmr3d.ops import box_iou, count_points_in_boxes, nms, paired_iou, points_in_boxes

UNIT = [0.0, 0, 0, 1, 1, 1, 0]


def random_boxes(*shape, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    low, high = (-spread, -spread, -0.3, 0.2, 0.2, 0.2, -7), (spread, spread, 0.3, 2, 2, 2, 7)
    return torch.from_numpy(rng.uniform(low, high, (*shape, 7))).float()


def planes(box):
    """(6, 4) rows of a normal and an offset, negative inside the box."""
    box = box.double().numpy()
    cos, sin = math.cos(box[6]), math.sin(box[6])
    axes = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    normals = np.concatenate([axes, -axes])
    return np.column_stack([normals, -normals @ box[:3] - np.tile(box[3:6], 2) / 2])


def qhull_iou(a, b):
    both = np.concatenate([planes(a), planes(b)])
    deepest = linprog(
        [0, 0, 0, -1], np.column_stack([both[:, :3], np.ones(12)]), -both[:, 3], bounds=(None, None)
    ).x
    if deepest[3] < 1e-6:
        return 0.0
    shared = ConvexHull(HalfspaceIntersection(both, deepest[:3]).intersections).volume
    return shared / (a[3:6].prod() + b[3:6].prod() - shared).item()


every_iou = pytest.mark.parametrize(
    "iou",
    [
        pytest.param(lambda a, b: runner("plain")(box_iou, a, b), id="plain"),
        pytest.param(box_iou, id="cpu"),
    ],
)


@every_iou
@pytest.mark.parametrize("on_grid", [False, True])
def test_iou_equals_qhull(iou, on_grid):
    a, b = random_boxes(9), random_boxes(8, seed=1)
    if on_grid:  # faces that coincide, and boxes that only touch
        step = torch.tensor([0.5] * 6 + [math.pi / 2])
        a, b = ((boxes / step).ceil() * step for boxes in (a, b))
    expected = torch.tensor([[qhull_iou(first, second) for second in b] for first in a])
    torch.testing.assert_close(iou(a, b), expected, atol=1e-5, rtol=0)
    assert (iou(a, b) == 0).equal(expected == 0)


@every_iou
@pytest.mark.parametrize("distance", [0, 40_000])
def test_a_box_against_itself_is_exactly_one(iou, distance):
    boxes = random_boxes(200)
    boxes[:, :3] += distance
    boxes[:20, 6] = 0
    assert iou(boxes, boxes).diagonal().eq(1).all()
    assert paired_iou(boxes, boxes, oriented=False).eq(1).all()


@every_iou
def test_crossed_boxes(iou):
    a = torch.tensor([[0, 0, 0, 5, 10, 2, math.radians(30)]])
    b = torch.tensor([[0, 0, 0, 10, 5, 2, math.radians(60)]])
    assert iou(a, b).item() == pytest.approx(0.4058, abs=5e-5)
    assert paired_iou(a, b).item() == pytest.approx(0.4058, abs=5e-5)
    assert paired_iou(a, b, oriented=False).item() == pytest.approx(25 / 75)


@every_iou
def test_void_boxes_overlap_nothing(iou):
    void = torch.tensor(UNIT).repeat(5, 1)
    void[0, 3], void[1, 3:5], void[2, 0], void[3, 5], void[4, 6] = 0, -1, np.nan, np.inf, np.nan
    others = torch.cat([void, torch.tensor([UNIT])])
    assert iou(void, others).eq(0).all()
    assert iou(others, void).eq(0).all()


@pytest.mark.parametrize("oriented", [False, True])
def test_degenerate_boxes_have_finite_gradients(oriented):
    boxes = torch.tensor(UNIT).repeat(6, 1)
    boxes[0, 3], boxes[1, 3:6], boxes[2, 3:6], boxes[3, 3:6], boxes[4, 6] = 0, 0, -1, 1e-9, 1e-11
    iou = paired_iou(boxes.requires_grad_()[:, None], boxes, oriented)
    iou.sum().backward()
    assert iou[:3].eq(0).all() and iou.isfinite().all()
    assert boxes.grad.isfinite().all()


@pytest.mark.parametrize("parallel", [False, True])
def test_iou_gradients(parallel):
    a, b = (random_boxes(3, seed=seed, spread=0.5).double() for seed in (0, 1))
    if parallel:
        a[:, 6] = b[:, 6] = 0
    inputs = a.requires_grad_(), b.requires_grad_()
    assert torch.autograd.gradcheck(box_iou, inputs)
    assert torch.autograd.gradcheck(lambda a, b: paired_iou(a, b, oriented=False), inputs)


def test_iou_of_arrays_is_an_array():
    a, b = random_boxes(4).double(), random_boxes(3, seed=1)
    iou = box_iou(a.numpy()[::-1], b.numpy())
    assert isinstance(iou, np.ndarray) and iou.dtype == np.float64
    assert iou[::-1].tolist() == box_iou(a, b.numpy()).tolist()


@every_backend
def test_points_in_boxes_are_those_behind_every_face(run):
    points = (random_boxes(2, 6000, seed=2, spread=3)[..., :3] * torch.tensor([1, 1, 4]))[:, ::2]
    points[0, 0], points[0, 1], points[1, 2] = 1e4, torch.nan, torch.inf
    boxes = random_boxes(2, 6, spread=2)
    faces = torch.tensor(np.array([[planes(box) for box in scene] for scene in boxes]))
    height = torch.einsum("bnd,bkfd->bnkf", points.double(), faces[..., :3])
    expected = (height + faces[:, None, ..., 3] <= 0).all(-1)
    assert expected.any(1).all()
    assert run(points_in_boxes, points, boxes).equal(expected)
    assert run(points_in_boxes, points[1], boxes)[1].equal(expected[1])
    assert run(count_points_in_boxes, points, boxes).equal(expected.sum(1))


@every_backend
def test_faces_are_inside(run):
    points = torch.tensor([[[0.5, 0.5, 0.5], [-0.5, 0, 0], [0, 0, 0.5001]]])
    boxes = torch.tensor([[UNIT, [0, 0, 0, -1, -1, 1, 0]]])
    assert run(points_in_boxes, points, boxes).tolist() == [[[1, 0], [1, 0], [0, 0]]]
    assert run(count_points_in_boxes, points, boxes).tolist() == [[2, 0]]


@every_backend
@pytest.mark.parametrize("threshold", [0, 0.25])
def test_nms_equals_the_greedy_rule(run, threshold):
    generator = torch.Generator().manual_seed(0)
    boxes = random_boxes(35, 2).transpose(0, 1)
    scores, labels, valid = (torch.randint(top, (2, 35), generator=generator) for top in (9, 2, 5))
    keep = run(nms, boxes, scores / 9, labels, threshold, valid > 0)
    for b in range(2):
        iou, kept = box_iou(boxes[b], boxes[b]), []
        for k in sorted(range(35), key=lambda k: -scores[b, k]):
            rivals = [j for j in kept if labels[b, j] == labels[b, k]]
            if valid[b, k] and not (iou[rivals, k] > threshold).any():
                kept.append(k)
        assert keep[b].nonzero().flatten().tolist() == sorted(kept)
        assert 2 < len(kept) < valid[b].count_nonzero()


@every_backend
def test_only_a_kept_box_suppresses(run):
    boxes = torch.tensor(UNIT).repeat(1, 5, 1)
    boxes[0, :, 0] = torch.tensor([0, 0.5, 1, 1, torch.nan])
    scores = torch.tensor([[0.9, 0.8, 0.7, torch.nan, 1]])
    assert run(nms, boxes, scores, torch.zeros(1, 5), 0.25).tolist() == [[1, 0, 1, 0, 0]]


@every_backend
def test_empty_input(run):
    points, boxes = torch.zeros(2, 5, 3), random_boxes(2, 4)
    assert run(points_in_boxes, points, boxes[:, :0]).shape == (2, 5, 0)
    assert run(points_in_boxes, points[0, :0], boxes[0]).shape == (0, 4)
    assert run(count_points_in_boxes, points[:, :0], boxes).tolist() == [[0] * 4] * 2
    assert run(box_iou, boxes[0, :0], boxes[0]).shape == (0, 4)
    assert run(box_iou, boxes[0], boxes[0, :0]).shape == (4, 0)
    assert run(nms, boxes[:, :0], torch.zeros(2, 0), torch.zeros(2, 0), 0.25).shape == (2, 0)


@pytest.mark.parametrize(
    ("operator", "args", "message"),
    [
        (box_iou, (np.zeros((2, 6)), np.zeros((2, 7))), r"a must be \(N, 7\), not \(2, 6\)"),
        (paired_iou, (torch.zeros(2, 7), torch.zeros(3, 7)), "broadcast"),
        (points_in_boxes, (torch.zeros(3), torch.zeros(1, 7)), r"points must be \(..., N, 3\)"),
        (nms, (torch.zeros(1, 2, 7), torch.zeros(1, 3), torch.zeros(1, 2), 0.2), "scores.*K = 2"),
        (nms, (torch.zeros(1, 2, 7), torch.zeros(1, 2), torch.zeros(1, 2), -1), "threshold"),
    ],
)
def test_bad_arguments_are_named(operator, args, message):
    with pytest.raises(ValueError, match=message):
        operator(*args)


def test_kernels_compile():
    boxes = random_boxes(1, 256).to(DEVICE)

    def launch():
        count_points_in_boxes(boxes[..., :3], boxes)
        nms(boxes, boxes[..., 0], boxes[..., 1], 0.25)

    assert {kernel.name for kernel in compile_kernels(launch)} == {"_count", "_clash", "_sweep"}
