"""Gaussian smoothing that turns a network's maps into features."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Smoothing(nn.Module):
    """Smooths, subsamples and flattens maps, and averages the hemispheres if `bilateral`.

    One cell of the maps covers `stride` voxels of the scans' grid. `fwhm` is in millimetres.
    """

    across: Tensor
    forwards: Tensor
    upwards: Tensor

    def __init__(
        self,
        grid: Sequence[int],
        spacing: Sequence[float],
        *,
        stride: Sequence[int],
        fwhm: float,
        bilateral: bool,
        subsampled: bool = True,
    ) -> None:
        super().__init__()
        x, y, z = map(_cell_centres_mm, grid, spacing, stride)
        left = x[x <= 0] if len(x) > 1 else -x.abs()
        axes = (left, -x.abs()) if bilateral else (x, x), (y, y), (z, z)
        # Positions that lie closer than the filter is wide would say much the same.
        steps = [
            max(1, int(fwhm / (mm * count))) if subsampled else 1
            for mm, count in zip(spacing, stride, strict=True)
        ]
        weights = [
            _smoothing(wanted[(len(wanted) - 1) % step // 2 :: step], given, fwhm)
            for (wanted, given), step in zip(axes, steps, strict=True)
        ]
        for name, matrix in zip(("across", "forwards", "upwards"), weights, strict=True):
            self.register_buffer(name, matrix, persistent=False)
        self.positions = math.prod(map(len, weights))

    def forward(self, maps: Tensor) -> Tensor:
        scans, channels, x, y, z = maps.shape
        values = self.across @ maps.movedim(1, -1).reshape(scans, x, -1)
        values = self.forwards @ values.view(-1, y, z * channels)
        return (self.upwards @ values.view(-1, z, channels)).view(scans, -1)


def _cell_centres_mm(side: int, mm: float, stride: int) -> Tensor:
    """Return the cells' positions relative to the middle of the grid."""
    return (torch.arange(0, side, stride) + (stride - side) / 2) * mm


def _smoothing(wanted: Tensor, given: Tensor, fwhm: float) -> Tensor:
    weights = (-0.5 * ((wanted[:, None] - given) / (fwhm / 2.355)).square()).softmax(dim=1)
    return weights * (weights > 1e-6)  # Denormal numbers would slow every product down.
