"""A layer without parameters that turns a T1 scan into maps of fluid and grey matter.

Atrophy replaces grey matter by fluid. Grey matter's intensity lies between that of the other two
tissues, so no linear filter of a T1 image can count it, and its level differs between scanners.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.kernels.arrays import suits_kernels
from neurocae.kernels.tissue_shares import mean_sigmoids
from neurocae.support.errors import UserError

TISSUES = 2
_MAP_MM, _FINEST_MM = 2.4, 0.2
_BRAIN_HALF_AXES_MM = (66, 84, 62)
_SAMPLED_VOXELS = 2**15
_FIRST_LEVELS = (0.25, 0.55, 0.8)
_BACKGROUND = 0.05
# A tissue's standard deviation, as a share of the distance from fluid to white matter.
_SPREAD = 0.16


def tissue_layer(
    network: str, grid: Sequence[int], spacing: Sequence[float], *, grey_matter: bool
) -> nn.Module:
    if max(spacing) < _FINEST_MM:
        raise UserError(
            f"The scans' headers give voxels of {max(spacing):g} mm, too fine for a head, and "
            f"{network} works in millimetres. Mend the headers, or use --set models=icae."
        )
    return GivenGreyMatter(spacing) if grey_matter else TissueMaps(grid, spacing)


def block_sides(spacing: Sequence[float]) -> tuple[int, ...]:
    """How many of the scan's voxels make one of the maps', along each axis."""
    return tuple(max(1, round(_MAP_MM / mm)) for mm in spacing)


def block_means(maps: Tensor, block: Sequence[int]) -> Tensor:
    """Average pooling in ceil mode, which torch refuses where a side is shorter than the block."""
    if math.prod(block) == 1:
        return maps
    window = list(map(min, block, maps.shape[2:]))
    return functional.avg_pool3d(maps, window, ceil_mode=True)


def block_shares(scans: Tensor, block: Sequence[int]) -> Tensor:
    """Each block's share of a scan's voxels. Those at the far edges may be cut."""
    x, y, z = (
        torch.arange(side, 0, -count, device=scans.device).clamp(max=count) / side
        for side, count in zip(scans.shape[2:], block, strict=True)
    )
    return x[:, None, None] * y[:, None] * z


class TissueMaps(nn.Module):
    """Classifies every voxel by the scan's own levels, then averages to about 2.4 mm."""

    sampled: Tensor
    first_levels: Tensor

    def __init__(self, grid: Sequence[int], spacing: Sequence[float]) -> None:
        super().__init__()
        self.block = block_sides(spacing)
        self.register_buffer("sampled", _voxels_of_the_brain(grid, spacing), persistent=False)
        self.register_buffer("first_levels", torch.tensor(_FIRST_LEVELS), persistent=False)

    def forward(self, scans: Tensor) -> Tensor:
        levels = self.levels(scans)
        low, high = levels[:, :-1], levels[:, 1:]
        variance = (_SPREAD * (levels[:, 2:] - levels[:, :1])).square().clamp(min=1e-4)
        # Of two neighbouring Gaussian tissues, the darker one's posterior is a sigmoid.
        slopes = (low - high) / variance
        offsets = -slopes * (low + high) / 2
        if suits_kernels(scans) and not scans.requires_grad:
            darker = mean_sigmoids(scans, slopes, offsets, self.block)
        else:
            logits = (scans * slopes[..., None, None, None]).add_(offsets[..., None, None, None])
            darker = block_means(logits.sigmoid_(), self.block)
        fluid, not_white = darker.unbind(1)
        return torch.stack([fluid, not_white - fluid], dim=-1).movedim(-1, 1)

    @torch.no_grad()
    def levels(self, scans: Tensor) -> Tensor:
        """Scans × the intensities of fluid, grey and white matter, by k-means."""
        values = scans.flatten(1)[:, None, self.sampled]
        levels = self.first_levels.expand(len(scans), -1)
        floor = torch.full_like(levels[:, :1], _BACKGROUND)
        above = values.new_empty(len(scans), len(_FIRST_LEVELS), len(self.sampled))
        for _ in range(10):
            borders = torch.cat([floor, (levels[:, :-1] + levels[:, 1:]) / 2], dim=1)
            torch.gt(values, borders[..., None], out=above)
            totals = torch.stack([above.sum(2), above.mul_(values).sum(2)])
            sizes, sums = totals - functional.pad(totals[..., 1:], (0, 1))
            levels = torch.where(sizes > 0, sums / sizes.clamp(min=1), levels)
        return levels


class GivenGreyMatter(nn.Module):
    """In its place where preprocessing has made grey-matter maps: the rest, and grey matter."""

    def __init__(self, spacing: Sequence[float]) -> None:
        super().__init__()
        self.block = block_sides(spacing)

    def forward(self, scans: Tensor) -> Tensor:
        grey = block_means(scans, self.block)
        return torch.cat([1 - grey, grey], dim=1)


def _voxels_of_the_brain(grid: Sequence[int], spacing: Sequence[float]) -> Tensor:
    """An even sample of a brain-sized ellipsoid in the grid's middle: no scalp, and no neck."""
    axes = zip(grid, spacing, _BRAIN_HALF_AXES_MM, strict=True)
    x, y, z = np.ix_(*((np.arange(side) - (side - 1) / 2) * mm / half for side, mm, half in axes))
    inside = np.flatnonzero(x * x + y * y + z * z < 1)
    picks = np.linspace(0, len(inside) - 1, min(len(inside), _SAMPLED_VOXELS))
    return torch.from_numpy(inside[picks.round().astype(int)])
