import numpy as np
import pytest
import torch
from numba import njit

from sparse_cmr3d.ops.cpu.arrays import as_array, as_tensor, empty
from sparse_cmr3d.ops.cpu.codegen.matmul import matmul_add, matmul_add_at, paired
from sparse_cmr3d.ops.cpu.codegen.simd import LANES, Emitter, load, store


@pytest.fixture(params=["this CPU", "any CPU"])
def compile_kernel(request, monkeypatch):
    """`njit`, with this CPU's special instructions or without them."""
    if request.param == "any CPU":
        original = Emitter.__init__

        def without_features(self, *args):
            original(self, *args)
            self.features = []

        monkeypatch.setattr(Emitter, "__init__", without_features)
    return njit


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_products_of_small_integers_are_exact(compile_kernel, precision):
    @compile_kernel
    def products(a, take, weight, out, put, other, transposed):
        matmul_add_at(a, take, paired(weight), out, put)
        matmul_add(paired(a).T, paired(other), transposed)

    torch.manual_seed(0)
    for rows, inner, columns in [(1, 16, 16), (6, 32, 64), (13, 48, 112), (20, 16, 160)]:
        shapes = (rows, inner), (inner, columns), (rows, columns)
        a, weight, other = (torch.randint(-9, 10, shape).float() for shape in shapes)
        take, put = torch.randint(rows, (rows + 3,)), torch.randint(4, (rows + 3,))
        out, transposed = torch.ones(5, columns), torch.ones(inner, columns).double()
        expected = out.index_add(0, put, a[take] @ weight), 1 + a.T @ other
        low = [x.to(precision) for x in (a, weight, other)]
        products(*map(as_array, (low[0], take, low[1], out, put, low[2], transposed)))
        assert torch.equal(out, expected[0])
        assert torch.equal(transposed.float(), expected[1])


def test_a_store_rounds_to_bfloat16_as_torch_does(compile_kernel):
    @compile_kernel
    def copy(values, out):
        for i in range(0, len(values), LANES):
            store(load(values, i), out, i)

    values = torch.randn(4 * LANES, generator=torch.Generator().manual_seed(0))
    ties = [1 + 2**-8, 1 + 3 * 2**-8]
    values[:7] = torch.tensor([*ties, 0, 3.4e38, torch.inf, -torch.inf, torch.nan])
    values.view(torch.int32)[7] = 0x7FFFFFFF  # a NaN whose rounding would carry into the sign
    out = empty(len(values), dtype=np.uint16)
    copy(as_array(values), out)
    torch.testing.assert_close(as_tensor(out), values.bfloat16(), rtol=0, atol=0, equal_nan=True)
