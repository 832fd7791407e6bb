"""The Triton pooling kernels against the plain operators. A GPU adds the network's own shapes."""

from copy import deepcopy
from typing import NamedTuple

import pytest
import torch
from triton_support import DEVICE, compile_kernels, on_triton, requires_triton

from sparse_cmr3d.models.layers.abstraction import SetAbstraction
from sparse_cmr3d.ops.dispatch import backend
from sparse_cmr3d.ops.pooling import pair_linear, pair_moments, pair_pool, pooled_mlp

pytestmark = requires_triton
FLOAT, BFLOAT = torch.float32, torch.bfloat16


class Shape(NamedTuple):
    points: int
    centers: int
    limit: int
    widths: tuple[int, int, int]

    def __str__(self):
        return "-".join(map(str, (*self[:3], *self.widths)))


ODD = Shape(20, 7, 5, (24, 20, 40))
SMALL = [
    ODD,
    Shape(3, 70, 1, (16, 16, 7)),
    Shape(50, 3, 64, (64, 64, 128)),
    Shape(30, 5, 16, (128, 96, 200)),  # several blocks of outputs, the last one partial
]
REAL = [
    Shape(40000, 2048, 64, (64, 64, 128)),
    Shape(2048, 1024, 32, (128, 128, 256)),
    Shape(1024, 512, 16, (128, 128, 256)),
    Shape(1024, 3072, 32, (128, 64, 32)),
]
SHAPES = SMALL + REAL * (DEVICE.type == "cuda")


def make_case(shape, dtype, scenes=2):
    """Neighbours, and the tensors with gradients. Runs of centres are empty, and some are full."""
    generator = torch.Generator().manual_seed(0)
    points, centers, limit, (first, second, third) = shape
    counts = torch.randint(1, limit + limit // 2 + 2, (scenes, centers, 1), generator=generator)
    counts[0, : centers // 2] = counts[:, 1::5] = 0
    neighbors = torch.randint(points, (scenes, centers, limit), generator=generator)
    neighbors = neighbors.where(torch.arange(limit) < counts, -1)
    sizes = {
        "source": (scenes, points, first),
        "center": (scenes, centers, first),
        "scale2": (first,),
        "shift2": (first,),
        "weight2": (second, first),
        "scale3": (second,),
        "shift3": (second,),
        "weight3": (third, second),
        "bias3": (third,),
    }
    case = {name: torch.randn(size, generator=generator) for name, size in sizes.items()}
    for name in ("weight2", "weight3"):
        case[name] = (case[name] / case[name].shape[1] ** 0.5).to(dtype)
    return neighbors.to(DEVICE), {name: x.to(DEVICE) for name, x in case.items()}


def train(neighbors, case):
    """The results of the three training steps, and the gradients of a loss on all of them."""
    x = {name: case[name].detach().requires_grad_() for name in case if name != "bias3"}
    pairs = x["source"], x["center"], neighbors
    hidden, second = pair_linear(*pairs, x["scale2"], x["shift2"], x["weight2"])
    top, third = pair_pool(hidden, neighbors, x["scale3"], x["shift3"], x["weight3"])
    results = {"first": pair_moments(*pairs), "second": second, "third": third, "top": top}
    generator = torch.Generator().manual_seed(1)
    loss = 0
    for name, result in results.items():
        slope = torch.randn(result.shape, generator=generator).to(result)
        loss += (result * slope).sum() * (1 if name == "top" else 0.05)
    return results, dict(zip(x, torch.autograd.grad(loss, list(x.values())), strict=True))


def infer(neighbors, case):
    layers = (case[name] for name in ("weight2", "shift3", "weight3", "bias3"))
    return pooled_mlp(case["source"], case["center"], neighbors, *layers)


def reference(run, neighbors, case):
    """In float64 for float32 weights. With bfloat16 ones, the rounding is part of the function."""
    if case["weight2"].dtype == FLOAT:
        case = {name: x.double() for name, x in case.items()}
    with backend("plain"):
        return run(neighbors, case)


def error(found, expected):
    assert found.shape == expected.shape
    return ((found.double() - expected.double()).norm() / expected.double().norm()).item()


def assert_trains_alike(neighbors, case, exact=2e-5, gradient=1e-4):
    with on_triton():
        results, grads = train(neighbors, case)
    expected, expected_grads = reference(train, neighbors, case)
    for name, result in results.items():
        assert result.dtype == FLOAT
        if name == "top":
            assert error(result, expected[name]) < exact
        else:
            assert torch.equal(result[0], expected[name][0].float()), name
            assert error(result[1], expected[name][1]) < exact, name
            assert error(result[2], expected[name][2]) < exact, name
    for name, grad in grads.items():
        assert error(grad, expected_grads[name]) < gradient, name


@pytest.fixture(autouse=True)
def poisoned_memory(monkeypatch):
    """Fill new tensors with NaN, so that reading what no kernel wrote shows."""

    def new_empty(*arguments, **options):
        result = torch.Tensor.new_zeros(*arguments, **options)
        return result.fill_(torch.nan) if result.is_floating_point() else result

    monkeypatch.setattr(torch.Tensor, "new_empty", new_empty)


@pytest.mark.parametrize("dtype", [FLOAT, BFLOAT], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_training_matches_plain(shape, dtype):
    # Among a million maxima, a few near ties fall the other way and move their gradient.
    tolerances = {BFLOAT: (2e-3, 3e-2), FLOAT: (2e-5, 1e-2 if shape in REAL else 1e-4)}[dtype]
    assert_trains_alike(*make_case(shape, dtype), *tolerances)


@pytest.mark.parametrize(("dtype", "tolerance"), [(FLOAT, 2e-5), (BFLOAT, 2e-3)], ids=str)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_inference_matches_plain(shape, dtype, tolerance):
    neighbors, case = make_case(shape, dtype)
    with on_triton(), torch.autocast(DEVICE.type, BFLOAT, enabled=dtype == BFLOAT):
        found = infer(neighbors, case)
    assert found.dtype == FLOAT
    assert error(found, reference(infer, neighbors, case)) < tolerance
    assert not found[neighbors[..., 0] < 0].any()


@pytest.mark.parametrize(("mixed", "tolerance"), [(False, 1e-3), (True, 3e-2)])
def test_a_set_abstraction_with_its_norms_matches_plain(mixed, tolerance):
    torch.manual_seed(0)
    layer = SetAbstraction(5, ODD.widths, radius=1.0, neighbors=ODD.limit).to(DEVICE)
    sizes = (ODD.points, 3), (ODD.points, 5), (ODD.centers, 3), (ODD.centers, ODD.widths[2])
    *inputs, slope = (torch.randn(2, *size).to(DEVICE) for size in sizes)
    neighbors, _ = make_case(ODD, FLOAT)

    def step(layer):
        with torch.autocast(DEVICE.type, BFLOAT, enabled=mixed):
            result = layer(*inputs, neighbors)
        return result, *layer.buffers(), *torch.autograd.grad(result, layer.parameters(), slope)

    with backend("plain"):
        expected = step(deepcopy(layer))
    with on_triton():
        found = step(layer)
    assert all(error(a, b) < tolerance for a, b in zip(found, expected, strict=True))


def test_strided_inputs():
    neighbors, case = make_case(ODD, FLOAT)
    strided = {name: torch.stack([x, x], -1)[..., 0] for name, x in case.items()}
    assert_trains_alike(torch.stack([neighbors, neighbors], -1)[..., 0], strided)


@pytest.mark.parametrize(
    "shape", [Shape(9, 3, 200, (8, 8, 8)), Shape(9, 3, 4, (300, 8, 8)), Shape(9, 3, 4, (8, 300, 8))]
)
def test_shapes_too_large_for_a_tile_still_train(shape):
    assert_trains_alike(*make_case(shape, FLOAT))


def test_no_neighbour_at_all_gives_zeros():
    neighbors, case = make_case(ODD, FLOAT)
    with on_triton():
        results, grads = train(torch.full_like(neighbors, -1), case)
    assert not any(x.any() for x in (*results.values(), *grads.values()))


@pytest.mark.parametrize("dtype", [FLOAT, BFLOAT], ids=str)
def test_nan_reaches_exactly_the_centres_that_gather_it(dtype):
    neighbors, case = make_case(ODD, dtype)
    point = neighbors[1, 0, 0]
    case["source"][1, point, 3] = torch.nan
    touched = (neighbors == point).any(2)
    touched[0] = False
    with on_triton():
        results, grads = train(neighbors, case)
        inferred = infer(neighbors, case)
    for top in (results["top"], inferred):
        assert torch.equal(top.isnan(), touched[..., None].expand_as(top))
    assert all(x.isnan().any() for x in (*results.values(), grads["source"], grads["weight3"]))


def test_padding_is_no_anomaly():
    with pytest.warns(UserWarning, match="Anomaly"), torch.autograd.detect_anomaly():
        assert_trains_alike(*make_case(ODD, FLOAT))


def test_inference_keeps_its_gradient_when_one_is_wanted():
    neighbors, case = make_case(ODD, FLOAT)
    case["source"].requires_grad_()
    with on_triton():
        assert infer(neighbors, case).requires_grad


def test_a_third_weight_of_another_width_is_refused():
    neighbors, case = make_case(ODD, FLOAT)
    with on_triton(), pytest.raises(ValueError, match="third weight"):
        infer(neighbors, case | {"weight3": case["weight2"]})


@pytest.mark.parametrize(("dtype", "architecture"), [(BFLOAT, 90), (FLOAT, 80)], ids=str)
def test_the_widest_layers_compile_and_fit_a_consumer_card(dtype, architecture):
    neighbors, case = make_case(Shape(16, 16, 32, (128, 128, 256)), dtype)
    kernels = compile_kernels(
        lambda: (train(neighbors, case), infer(neighbors, case)), [architecture]
    )
    assert len(kernels) == 8
    assert max(kernel.metadata.shared for kernel in kernels) <= 99 * 1024
