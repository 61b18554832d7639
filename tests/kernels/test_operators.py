import pytest
import torch
from scipy import stats
from torch.nn import functional

from neurocae.kernels.local_max import local_max
from neurocae.kernels.noise import multiply_by_noise


@pytest.mark.parametrize("shape", [(2, 10, 5, 6, 7), (1, 40, 3, 1, 4), (3, 1, 1, 2, 33)])
def test_the_local_maximum_equals_torchs_ties_included(shape):
    torch.manual_seed(0)
    maps, direction = (torch.randint(-9, 3, shape).float().requires_grad_() for _ in range(2))
    ours, torchs = local_max(maps), functional.max_pool3d(maps, 3, stride=1, padding=1)
    assert torch.equal(ours, torchs)
    assert torch.equal(*(torch.autograd.grad(out, maps, direction)[0] for out in (ours, torchs)))


def test_the_local_maximum_spreads_a_nan():
    maps = torch.rand(1, 1, 4, 4, 4)
    maps[0, 0, 1, 1, 1] = torch.nan
    assert local_max(maps).isnan().sum() == 27


def test_the_noise_is_normal_and_independent():
    torch.manual_seed(0)
    one, other = (multiply_by_noise(torch.ones(1, 1, 41, 50, 50), 2).flatten() for _ in range(2))
    assert stats.kstest(one, stats.norm(1, 2).cdf).pvalue > 0.01
    related = torch.stack([one, other, *(one.roll(lag) for lag in (1, 2, 4, 1024, 4096))])
    assert torch.corrcoef(related)[0, 1:].abs().max() < 0.012  # Four standard errors.


def test_the_backward_pass_draws_the_same_noise():
    maps = torch.ones(2, 10, 7, 9, 11, requires_grad=True)
    noisy = multiply_by_noise(maps, 0.5)
    noisy.sum().backward()
    assert torch.equal(maps.grad, noisy)
