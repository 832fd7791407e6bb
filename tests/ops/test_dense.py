import pytest
import torch

from sparse_cmr3d.ops.dense import linear


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("rows", [(0,), (5,), (2, 700), (3, 2, 250)])
def test_linear_and_its_gradients_equal_a_product_in_float64(rows, biased):
    torch.manual_seed(0)
    wide, weight, bias = torch.randn(*rows, 140), torch.randn(128, 131), torch.randn(128)
    inputs = [x.requires_grad_() for x in (wide, weight, bias)[: 2 + biased]]
    result = linear(wide[..., 9:], *inputs[1:])
    expected = wide[..., 9:].double() @ weight.double().T + (bias if biased else 0)
    pull = torch.randn_like(result)

    torch.testing.assert_close(result, expected.float(), atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(y, inputs, pull) for y in (result, expected))
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=0)


def test_linear_follows_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        assert linear(torch.ones(2048, 128), torch.ones(128, 128)).dtype == torch.bfloat16


@pytest.mark.parametrize("outputs", [7, 96, 256])
@pytest.mark.parametrize("biased", [True, False])
def test_inference_is_exact_on_small_integers(outputs, biased):
    torch.manual_seed(0)
    x, weight = torch.randint(-9, 10, (3, 3001, 139)), torch.randint(-9, 10, (outputs, 139))
    bias = torch.arange(outputs) * biased
    found = linear(x.float(), weight.float(), bias.float() if biased else None)
    assert torch.equal(found.double(), x.double() @ weight.double().T + bias)
