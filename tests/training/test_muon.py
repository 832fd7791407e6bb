import pytest
import torch
from torch import nn

from sparse_cmr3d.training.muon import MOMENTUM, Muon, orthogonalized


@pytest.mark.parametrize("shape", [(96, 32), (32, 96)])
def test_orthogonalising_keeps_the_singular_vectors(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalized(matrix).float() @ right.T
    assert inner.diagonal().min() > 0.6 and inner.diagonal().max() < 1.25
    assert (inner - inner.diagonal().diag()).abs().max() < 0.05


def test_steps_equal_those_of_torchs_muon():
    torch.manual_seed(0)
    start = torch.randn(64, 32)
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    optimizers = (
        Muon([ours], 0.1, 0.05),
        torch.optim.Muon([theirs], 0.1, 0.05, MOMENTUM, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(3, 64, 32):
        ours.grad, theirs.grad = gradient, gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_a_void_step_changes_nothing():
    weight = nn.Parameter(torch.eye(32))
    optimizer = Muon([weight], 0.1, 0.05)
    weight.grad, optimizer.found_inf = torch.full((32, 32), torch.nan), torch.ones(())
    optimizer.step()
    assert torch.equal(weight, torch.eye(32)) and not optimizer.state[weight]["momentum"].any()
