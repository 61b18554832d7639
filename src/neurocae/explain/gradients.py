"""The gradient at the scan (Oh et al. 2019), and along the way to it (Sundararajan et al. 2017)."""

import torch
from torch import Tensor

from neurocae.explain.scores import Score


def gradient(score: Score, scans: Tensor) -> Tensor:
    scans = scans.detach().requires_grad_()
    return torch.autograd.grad(score(scans).sum(), scans)[0]


def integrated_gradients(score: Score, scans: Tensor, baseline: Tensor, *, steps: int) -> Tensor:
    """Each voxel's part of the score's rise from the baseline to the scan. They add up to it."""
    difference = scans - baseline
    total = torch.zeros_like(scans)
    for step in range(steps):
        total += gradient(score, baseline + (step + 0.5) / steps * difference)
    return total * difference / steps
