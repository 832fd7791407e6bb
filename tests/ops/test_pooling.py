from contextlib import contextmanager

import pytest
import torch
from torch import nn

from sparse_cmr3d.ops.dispatch import backend
from sparse_cmr3d.ops.norm import norm_affine
from sparse_cmr3d.ops.pooling import grouped_mlp, pair_linear, pair_moments, pair_pool, pooled_mlp

PRECISIONS = [torch.float32, torch.bfloat16]
# scenes, sources, centres, neighbours, widths
SHAPES = [
    (3, 50, 41, 16, (32, 64, 112)),
    (2, 30, 70, 5, (7, 24, 3)),
    (1, 300, 4, 260, (16, 48, 16)),
    (1, 1, 1, 1, (1, 1, 1)),
]


@contextmanager
def threads(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def make_case(scenes, sources, centers, limit, widths, precision=torch.float32, full=False):
    """Neighbours, and the tensors that `train` takes."""
    torch.manual_seed(0)
    neighbors = torch.rand(scenes, centers, sources).argsort()[..., :limit]
    if not full and limit > 1:
        counts = torch.randint(-2, limit + 3, (scenes, centers, 1))
        neighbors = neighbors.where(torch.arange(limit) < counts, -1)
    a, b, c = widths
    ends = [torch.randn(scenes, count, a) for count in (sources, centers)]
    weights = [(torch.randn(o, i) / i**0.5).to(precision) for o, i in ((b, a), (c, b))]
    norms = [torch.randn(width) for width in (a, a, b, b)]
    return neighbors, [*ends, *norms[:2], weights[0], *norms[2:], weights[1]]


def train(neighbors, source, center, scale1, shift1, weight2, scale2, shift2, weight3):
    first = pair_moments(source, center, neighbors)
    hidden, second = pair_linear(source, center, neighbors, scale1, shift1, weight2)
    maxima, third = pair_pool(hidden, neighbors, scale2, shift2, weight3)
    return maxima, first, second, third


def infer(neighbors, source, center, scale1, shift1, weight2, scale2, shift2, weight3):
    bias3 = torch.linspace(-1, 1, len(weight3), dtype=source.dtype)
    return pooled_mlp(source, center, neighbors, weight2, shift2, weight3, bias3)


def with_gradients(function, neighbors, tensors):
    leaves = [x.detach().requires_grad_() for x in tensors]
    outputs = function(neighbors, *leaves)
    draws = torch.Generator().manual_seed(1)
    pulls = [torch.randn(y.shape, generator=draws).to(y.dtype) for y in outputs]
    # As under batch norm, a moment's gradient is spread over the rows.
    pulls[1:] = [pull / neighbors.shape[2] for pull in pulls[1:]]
    return [*outputs, *torch.autograd.grad(outputs, leaves, pulls)]


def doubled(tensors):
    return [x.double() for x in tensors]


def assert_near(found, expected, tolerance):
    for i, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert a.shape == b.shape, i
        assert (a.double() - b.double()).norm() <= tolerance * b.double().norm(), i


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("count", [1, 3])
def test_float32_equals_the_plain_version_in_float64(shape, count):
    neighbors, tensors = make_case(*shape)
    expected = with_gradients(train, neighbors, doubled(tensors))
    with threads(count):
        assert_near(with_gradients(train, neighbors, tensors), expected, 1e-5)
        assert_near([infer(neighbors, *tensors)], [infer(neighbors, *doubled(tensors))], 1e-5)


def rounded(x):
    """To bfloat16, with an exact gradient."""
    return x + (x.bfloat16().to(x.dtype) - x).detach()


def train_rounded(neighbors, source, center, scale1, shift1, weight2, scale2, shift2, weight3):
    """`train` on a list of the true pairs, rounding where bfloat16 does."""
    scene, m, k = (neighbors >= 0).nonzero().T
    first = source[scene, neighbors[scene, m, k]] - center[scene, m]
    second = rounded(rounded((first * scale1 + shift1).relu()) @ weight2.T)
    third = rounded((second * scale2 + shift2).relu()) @ weight3.T
    owner = (scene * center.shape[1] + m)[:, None].expand_as(third)
    maxima = third.new_zeros(center[..., 0].numel(), len(weight3))
    maxima = maxima.scatter_reduce(0, owner, third, "amax", include_self=False)
    moments = [torch.stack([(x**n).sum(0) for n in range(3)]) for x in (first, second, third)]
    return maxima.unflatten(0, center.shape[:2]), *moments


@pytest.mark.parametrize("shape", SHAPES)
def test_bfloat16_differs_by_its_rounding_alone(shape):
    neighbors, tensors = make_case(*shape, torch.bfloat16)
    expected = with_gradients(train_rounded, neighbors, doubled(tensors))
    with threads(2):
        found = with_gradients(train, neighbors, tensors)
    assert_near(found[:4], expected[:4], 2e-4)
    assert_near(found[4:], expected[4:], 1e-2)
    assert_near([infer(neighbors, *tensors)], [infer(neighbors, *doubled(tensors))], 1e-2)


@pytest.mark.parametrize("name", ["plain", "cpu"])
def test_a_set_abstraction_equals_convolutions_and_batch_norm(name):
    neighbors, (source, center, *_) = make_case(2, 40, 30, 8, (16, 24, 32), full=True)
    norms = [nn.BatchNorm2d(width) for width in (16, 24, 32)]
    convolutions = [nn.Conv2d(a, b, 1, bias=False) for a, b in ((16, 24), (24, 32))]
    network = nn.Sequential(norms[0])
    for convolution, norm in zip(convolutions, norms[1:], strict=True):
        network.extend([nn.ReLU(), convolution, norm])
    for norm in norms:
        nn.init.uniform_(norm.weight, 0.5, 2)
        nn.init.normal_(norm.bias)
    leaves = [source.requires_grad_(), center.requires_grad_(), *network.parameters()]
    grouped = torch.stack([source[b][neighbors[b]] for b in range(2)]) - center[:, :, None]
    expected = network(grouped.movedim(3, 1)).relu().amax(3).mT

    def affine(norm, moments):
        running = norm.running_mean.clone(), norm.running_var.clone()
        return norm_affine(moments, norm.weight, norm.bias, *running, 0.1, norm.eps)

    weight2, weight3 = (convolution.weight.flatten(1) for convolution in convolutions)
    with backend(name):
        first = affine(norms[0], pair_moments(source, center, neighbors))
        hidden, moments = pair_linear(source, center, neighbors, *first, weight2)
        second = affine(norms[1], moments)
        maxima, moments = pair_pool(hidden, neighbors, *second, weight3)
        scale, shift = affine(norms[2], moments)
        with torch.no_grad():
            ends = source * first[0] + first[1], center * first[0]
            folded = weight2 * second[0][:, None], second[1], weight3 * scale[:, None], shift
            inferred = pooled_mlp(*ends, neighbors, *folded)
    found = (maxima * scale + shift).relu()
    pull = torch.randn_like(found)
    assert_near([found, inferred], [expected, expected], 1e-5)
    assert_near(*(torch.autograd.grad(y, leaves, pull) for y in (found, expected)), 1e-4)


def test_the_plain_versions_pass_gradcheck():
    neighbors, tensors = make_case(2, 6, 5, 3, (3, 4, 2))
    leaves = [x.requires_grad_() for x in doubled(tensors)]
    assert torch.autograd.gradcheck(
        lambda *x: (*train(neighbors, *x), infer(neighbors, *x)), leaves, fast_mode=True
    )


def test_inference_has_a_gradient_when_one_is_wanted():
    neighbors, tensors = make_case(*SHAPES[0])
    infer(neighbors, tensors[0].requires_grad_(), *tensors[1:]).sum().backward()
    assert tensors[0].grad.any()


@pytest.mark.parametrize("name", ["plain", "cpu"])
@pytest.mark.parametrize(("scenes", "centers"), [(2, 5), (2, 0), (0, 5)])
def test_no_pairs_give_zeros(name, scenes, centers):
    neighbors, tensors = make_case(scenes, 9, centers, 4, (16, 16, 24))
    neighbors.fill_(-1)
    with backend(name), threads(2):
        found = [infer(neighbors, *tensors), *with_gradients(train, neighbors, tensors)]
    assert found[0].shape == found[1].shape == (scenes, centers, 24)
    assert not any(x.any() for x in found)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_strides_autocast_and_a_second_run_change_nothing(precision):
    def run(neighbors, *tensors):
        return infer(neighbors, *tensors), *with_gradients(train, neighbors, tensors)

    neighbors, tensors = make_case(*SHAPES[0], precision)
    with threads(3):
        expected = run(neighbors, *tensors)
        with torch.autocast("cpu", torch.bfloat16):
            found = run(*(torch.stack([x, x], -1)[..., 0] for x in (neighbors, *tensors)))
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_inference_ignores_the_batch_and_the_threads(precision):
    neighbors, (source, center, *rest) = make_case(*SHAPES[0], precision)
    with threads(3):
        together = infer(neighbors, source, center, *rest)
    with threads(1):
        alone = infer(neighbors[1:2], source[1:2], center[1:2], *rest)
    assert torch.equal(alone[0], together[1])


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_nan_reaches_its_centres_and_every_moment(precision):
    neighbors, tensors = make_case(2, 20, 30, 6, (16, 16, 16), precision, full=True)
    tensors[0][0, 7, 3] = torch.nan
    maxima, *rest = with_gradients(train, neighbors, tensors)
    assert torch.equal(maxima[0].isnan().all(1), (neighbors[0] == 7).any(1))
    assert maxima[1].isfinite().all()
    assert all(x.isnan().any() for x in (*rest[:3], rest[-1]))


def test_input_that_would_be_read_out_of_bounds_is_refused():
    neighbors, tensors = make_case(*SHAPES[0])
    for function in (train, infer):
        with pytest.raises(ValueError, match="not among 50 points"):
            function(neighbors + 1, *tensors)
        for i in (0, 1, 4, 7):
            with pytest.raises(ValueError, match="expected"):
                function(neighbors, *tensors[:i], tensors[i][..., :16], *tensors[i + 1 :])
    hidden, _ = pair_linear(*tensors[:2], neighbors, *tensors[2:5])
    with pytest.raises(ValueError, match="for these neighbours"):
        pair_pool(hidden, neighbors.clamp(min=0), *tensors[5:])


@pytest.mark.parametrize("channels", [3, 7, 20])
@pytest.mark.parametrize(
    ("precision", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)]
)
def test_grouped_mlp_equals_three_layers_on_every_pair(channels, precision, tolerance):
    neighbors, tensors = make_case(2, 60, 33, 20, (24, 16, 40), precision)
    source, center = torch.randn(2, 60, channels), torch.randn(2, 33, 3)
    layers = [(w, torch.randn(len(w))) for w in (torch.randn(24, channels), *tensors[4::3])]
    rows = source[torch.arange(2)[:, None, None], neighbors].double()
    rows[..., :3] -= center[:, :, None]
    for weight, bias in layers:
        rows = (rows @ weight.double().T + bias).relu()
    expected = (rows * (neighbors >= 0)[..., None]).amax(2)
    assert_near([grouped_mlp(source, center, neighbors, *layers)], [expected], tolerance)
