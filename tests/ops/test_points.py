from importlib import import_module

import numpy as np
import pytest
import torch
from operator_support import every_backend, runner
from scipy.spatial import cKDTree
from triton_support import DEVICE, compile_kernels, requires_triton

from sparse_cmr3d.ops import (
    ball_query,
    farthest_point_sample,
    gather_rows,
    interpolate,
    three_nearest,
)
from sparse_cmr3d.ops.cpu.buckets import bucket_points

KINDS = ["room", "tiny", "lattice", "repeats", "equal", "line", "stray", "holes", "void"]


def cloud(kind, total, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (total, 3)) * (3, 2, 0.5)
    match kind:
        case "tiny":
            points *= 0.008
        case "lattice":
            points = (points * 2).round() / 2
        case "repeats":
            points = points[rng.integers(0, min(total, 9), total)]
        case "equal":
            points[:] = points[0]
        case "line":
            points[:, 1:] = 0
        case "stray":
            points[total // 2] = 1e4
        case "holes":
            points[::7, 0], points[1::11, 2] = np.nan, -np.inf
        case "void":
            points[:] = np.nan
    return torch.from_numpy(points).float()


def squared(points, center):
    with np.errstate(invalid="ignore"):
        x, y, z = (points.numpy() - center.numpy()).T
    return x * x + y * y + z * z


def brute_sample(points, count):
    nearest = np.where(points.isfinite().all(1), np.inf, -1)
    picks = []
    for _ in range(count):
        picks.append(int(nearest.argmax()))
        nearest = np.fmin(nearest, squared(points, points[picks[-1]]))
    return picks


def brute_balls(points, centers, radius, limit):
    inside = (np.flatnonzero(squared(points, c) < radius * radius).tolist() for c in centers)
    return [(found + [-1] * limit)[:limit] for found in inside]


@every_backend
@pytest.mark.parametrize("kind", KINDS)
def test_sampling_equals_brute_force(run, kind):
    points = cloud(kind, 700)
    assert run(farthest_point_sample, points[None], 24).tolist() == [brute_sample(points, 24)]


@every_backend
def test_sampling_more_than_there_are_repeats_the_first(run):
    points = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [3, 0, 0]]])
    assert run(farthest_point_sample, points, 5).tolist() == [[0, 2, 1, 0, 0]]
    assert run(farthest_point_sample, points[:, :1], 2).tolist() == [[0, 0]]


@pytest.mark.parametrize("kind", KINDS)
def test_tuned_operators_equal_brute_force_on_large_clouds(kind):
    points = cloud(kind, 20_011)
    picks = brute_sample(points, 300)
    balls = brute_balls(points, points[picks], 0.25, 16)
    for run in map(runner, {"cpu", DEVICE.type}):
        assert run(farthest_point_sample, points[None], 300).tolist() == [picks]
        assert run(ball_query, points[None], points[None, picks], 0.25, 16).tolist() == [balls]


@requires_triton
@pytest.mark.parametrize(
    ("kinds", "rounds"),
    [(["room", "lattice"], 30), (["holes", "repeats"], 30), (["lattice", "void"], 2)],
)
def test_sampling_in_rounds_equals_brute_force(monkeypatch, kinds, rounds):
    sampling = import_module("sparse_cmr3d.ops.cuda.sampling")
    for name, value in {"SHARE": 64, "LISTS": 2, "LISTED": 16, "MOST_LISTED": 32}.items():
        monkeypatch.setattr(sampling, name, value)
    monkeypatch.setattr(sampling, "_rounds", lambda *_: rounds)
    points = torch.stack([cloud(kind, 100 if rounds > 2 else 300) for kind in kinds])
    picks = runner("cuda")(farthest_point_sample, points, 20)
    assert picks.tolist() == [brute_sample(scene, 20) for scene in points]


@pytest.mark.parametrize("place", [0, 5000])
def test_a_stray_point_leaves_the_buckets_compact(place):
    def typical_size(points):
        bounds = bucket_points(points.numpy())[2]
        return np.median(np.linalg.norm(bounds[3:] - bounds[:3], axis=0))

    points = cloud("room", 20_000)
    before = typical_size(points)
    points[place] = 1e4
    assert typical_size(points) < 1.2 * before < 2


@every_backend
@pytest.mark.parametrize("kind", KINDS)
def test_ball_query_equals_brute_force(run, kind):
    points = cloud(kind, 700)
    centers = points[346:353]
    found = run(ball_query, points[None], centers[None], 0.5, 8)
    assert found.tolist() == [brute_balls(points, centers, 0.5, 8)]


@pytest.mark.parametrize("seed", range(40))
def test_ball_query_on_a_cpu_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    scale, shift = 10 ** rng.uniform(-3, 3), float(rng.choice([0, 4e4]))
    points, centers = (
        cloud(KINDS[seed % 8], rng.integers(1, 300), seed + part) * scale + shift for part in (0, 1)
    )
    radius, limit = scale * float(rng.choice([1e-9, 0.5, 1, 9, np.inf])), rng.integers(1, 40)
    found = ball_query(points[None], centers[None], radius, limit)
    assert found.tolist() == [brute_balls(points, centers, radius, limit)]


@every_backend
def test_a_ball_holds_only_valid_points_strictly_inside(run):
    points = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [0.5, 0, 0], [-0.5, 0, 0]]])
    centers = torch.tensor([[[0.0, 0, 0], [9, 9, 9]]])
    assert run(ball_query, points, centers, 1, 5).tolist() == [[[0, 2, 3, -1, -1], [-1] * 5]]
    valid = torch.tensor([[False, True, False, True]])
    assert run(ball_query, points, centers, 1, 2, valid).tolist() == [[[3, -1], [-1, -1]]]


@every_backend
def test_three_nearest_equals_a_kd_tree(run):
    known, wanted = cloud("stray", 600), cloud("room", 37, seed=1)
    distance, expected = cKDTree(known).query(wanted, 3)
    index, weight = run(three_nearest, known[None], wanted[None])
    assert index.tolist() == [expected.tolist()]
    inverse = 1 / (distance + 1e-8)
    np.testing.assert_allclose(weight[0], inverse / inverse.sum(1, keepdims=True), rtol=1e-5)


@every_backend
def test_three_nearest_with_ties_and_too_few_points(run):
    known = cloud("lattice", 600)
    expected = [squared(known, point).argsort(kind="stable")[:3].tolist() for point in known[:5]]
    assert run(three_nearest, known[None], known[None, :5])[0].tolist() == [expected]

    known = torch.tensor([[[torch.nan, 0, 0], [3, 0, 0], [-1, 0, 0]]])
    wanted = torch.tensor([[[0, 0, 0], [3, 0, 0], [torch.inf, 0, 0]]])
    index, weight = run(three_nearest, known, wanted)
    assert index.tolist() == [[[2, 1, 0], [1, 2, 0], [0, 0, 0]]]
    torch.testing.assert_close(weight[0], torch.tensor([[0.75, 0.25, 0], [1, 0, 0], [0, 0, 0]]))


@every_backend
def test_strided_scenes_in_a_batch_get_their_own_results(run):
    points = torch.stack([cloud("room", 80, seed).T for seed in range(2)]).mT[:, ::2]
    centers = points[:, 5:8]
    picks, balls = run(farthest_point_sample, points, 4), run(ball_query, points, centers, 1.5, 4)
    index, _ = run(three_nearest, points, centers)
    for b, scene in enumerate(points):
        assert picks[b].tolist() == brute_sample(scene, 4)
        assert balls[b].tolist() == brute_balls(scene, centers[b], 1.5, 4)
        assert index[b].tolist() == cKDTree(scene).query(centers[b], 3)[1].tolist()


@every_backend
@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.int64])
def test_coordinates_keep_their_precision_and_never_go_below_float32(run, dtype):
    points = (cloud("room", 100).double() + (5e6 if dtype == torch.float64 else 0)).to(dtype)
    exact = points if dtype == torch.float64 else points.float()
    assert run(farthest_point_sample, points[None], 9).tolist() == [brute_sample(exact, 9)]
    found = run(ball_query, points[None], points[None, :3], 0.9, 4)
    assert found.tolist() == [brute_balls(exact, exact[:3], 0.9, 4)]


@every_backend
def test_empty_input(run):
    some, none, no_scenes = torch.ones(2, 4, 3), torch.ones(2, 0, 3), torch.ones(0, 4, 3)
    assert run(farthest_point_sample, none, 0).shape == (2, 0)
    assert run(farthest_point_sample, no_scenes, 3).shape == (0, 3)
    assert run(ball_query, none, some, 1, 5).equal(torch.full((2, 4, 5), -1))
    assert run(ball_query, some, some, 0, 5).equal(torch.full((2, 4, 5), -1))
    assert run(ball_query, some, none, 1, 5).shape == (2, 0, 5)
    assert run(interpolate, some, *run(three_nearest, some, none)).shape == (2, 0, 3)
    assert run(gather_rows, none, torch.zeros(2, 0, 5, dtype=torch.int64)).shape == (2, 0, 5, 3)


@pytest.mark.parametrize("run", [runner("plain"), runner("cpu")])
def test_gathering_and_interpolating_have_the_right_values_and_gradients(run):
    generator = torch.Generator().manual_seed(0)
    values = torch.rand(2, 5, 2, generator=generator).double().requires_grad_()
    weight = torch.rand(2, 4, 3, generator=generator).double().requires_grad_()
    index = torch.randint(5, (2, 4, 3), generator=generator)
    rows = values[torch.arange(2)[:, None, None], index]
    assert run(gather_rows, values, index).equal(rows)
    expected = torch.einsum("bnkc,bnk->bnc", rows, weight)
    torch.testing.assert_close(run(interpolate, values, index, weight), expected)
    assert run(interpolate, values.bfloat16(), index, weight.float()).dtype == torch.bfloat16
    assert torch.autograd.gradcheck(
        lambda v, w: (run(gather_rows, v, index), run(interpolate, v, index, w)),
        (values, weight),
        nondet_tol=1e-12,
    )


def test_gradients_on_a_cpu_are_the_same_in_every_run():
    generator = torch.Generator().manual_seed(0)
    values = torch.rand(1, 4, 64, generator=generator, requires_grad=True)
    index = torch.randint(4, (1, 3000, 3), generator=generator)
    weight = torch.rand(1, 3000, 3, generator=generator)

    def gradient():
        gathered = (gather_rows(values, index) * weight[..., None]).sum()
        return torch.autograd.grad(gathered + interpolate(values, index, weight).sum(), values)[0]

    first = gradient()
    assert all(gradient().equal(first) for _ in range(5))


POINTS = torch.zeros(2, 4, 3)


@pytest.mark.parametrize(
    ("operator", "args", "message"),
    [
        (farthest_point_sample, (POINTS[0], 2), r"points must be \(B, N, 3\), not \(4, 3\)"),
        (farthest_point_sample, (POINTS.tolist(), 2), "points must be a torch tensor"),
        (farthest_point_sample, (POINTS[:, :0], 2), "cannot sample 2 of 0 points"),
        (farthest_point_sample, (POINTS, -1), "cannot sample -1"),
        (ball_query, (POINTS, POINTS[:1], 1, 2), r"centers must be \(B, M, 3\), B = 2"),
        (ball_query, (POINTS, POINTS, 1, 2, torch.ones(2, 3)), "valid must be .* N = 4"),
        (ball_query, (POINTS, POINTS, torch.nan, 2), "radius"),
        (ball_query, (POINTS, POINTS.to("meta"), 1, 2), "centers is on meta"),
        (three_nearest, (POINTS[:, :0], POINTS), "no point"),
        (gather_rows, (POINTS, torch.tensor([[4], [0]])), "not 0 to 3"),
        (gather_rows, (POINTS, torch.tensor([[0], [-1]])), "not 0 to 3"),
    ],
)
def test_bad_arguments_are_named(operator, args, message):
    with pytest.raises(ValueError, match=message):
        operator(*args)


def test_kernels_compile_and_fuse_no_product():
    points = torch.zeros(1, 40_000, 3, device=DEVICE)

    def launch():
        farthest_point_sample(points, 2048)
        farthest_point_sample(points[:, :1024], 256)
        ball_query(points, points[:, :2048], 0.2, 64)
        three_nearest(points[:, :512], points[:, :1024])

    kernels = compile_kernels(launch)
    assert len(kernels) == 2 * 6
    assert not any("fma." in kernel.asm["ptx"] for kernel in kernels)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_work_follows_the_tensors_device():
    points = cloud("room", 9000)
    picks = farthest_point_sample(points[None].to("cuda:1"), 50)
    assert picks.device == torch.device("cuda:1")
    assert picks.tolist() == [brute_sample(points, 50)]
