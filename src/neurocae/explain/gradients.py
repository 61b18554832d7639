"""The gradient at the scan (Oh et al. 2019), and along the way to it (Sundararajan et al. 2017)."""

import torch
from torch import Tensor

from neurocae.explain.scores import Score, batch_size


def gradient(score: Score, scans: Tensor) -> Tensor:
    scans = scans.detach().requires_grad_()
    return torch.autograd.grad(score(scans).sum(), scans)[0]


def integrated_gradients(score: Score, scan: Tensor, baseline: Tensor, *, steps: int) -> Tensor:
    """Each voxel's part of the score's rise from the baseline to the scan (1 × grid)."""
    difference, total = scan - baseline, torch.zeros_like(scan)
    midpoints = (torch.arange(steps, device=scan.device) + 0.5) / steps
    for shares in midpoints.view(-1, 1, 1, 1, 1).split(batch_size(scan)):
        total += gradient(score, baseline + shares * difference).sum(dim=0)
    return total * difference / steps
