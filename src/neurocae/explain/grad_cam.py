"""Grad-CAM (Selvaraju et al. 2017) at the encoder's output, with two changes that atrophy needs.

Gradients are not averaged over space (HiResCAM): a head that weighs each place, as most here do,
would lose all that it knows to that mean. And activations count from the baseline's, not from zero:
otherwise a feature that speaks by its absence, such as lost tissue, could never show.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.explain.gradients import output_and_gradient
from neurocae.explain.scores import Score
from neurocae.support.errors import UserError


class NoSpatialMapsError(UserError):
    """The encoder's output has no places to point at."""


def grad_cam(score: Score, scans: Tensor, baseline: Tensor, encoder: nn.Module) -> Tensor:
    """Signed, on the scans' grid."""
    code, weights = output_and_gradient(encoder, score, torch.cat([scans, baseline[None, None]]))
    if code.dim() != 5 or code.shape[2:].numel() == 1:
        raise NoSpatialMapsError(
            "Grad-CAM needs an encoder that ends in 3D maps, and this network's gives "
            f"{'×'.join(map(str, code.shape[1:]))} values a scan. Use another method."
        )
    return _enlarged((weights * (code - code[-1]))[:-1].sum(dim=1, keepdim=True), scans.shape[2:])


def _enlarged(coarse: Tensor, grid: torch.Size) -> Tensor:
    covered = [_covered(side, cells) for side, cells in zip(grid, coarse.shape[2:], strict=True)]
    fine = functional.interpolate(coarse, covered, mode="trilinear")
    return fine[..., : grid[0], : grid[1], : grid[2]]


def _covered(side: int, cells: int) -> int:
    """Halving an odd side leaves a last cell that juts out: 10 slices make 2 cells of 8."""
    stride = 2 ** max(0, math.ceil(math.log2(side / cells)))
    return stride * cells if math.ceil(side / stride) == cells else side
