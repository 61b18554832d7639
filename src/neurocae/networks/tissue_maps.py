"""A layer without parameters that turns a T1 scan into maps of CSF and grey matter.

Atrophy replaces grey matter by CSF. Grey matter's intensity lies between that of the other two
tissues, so no linear filter of a T1 image can count it, and its level differs between scanners.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.kernels.block_sigmoids import mean_sigmoids
from neurocae.kernels.runtime import can_use_kernels
from neurocae.networks.assembly import NetworkSpec
from neurocae.support.errors import UserError

TISSUES = 2
_MAP_MM, _FINEST_MM = 2.4, 0.2
_BRAIN_HALF_AXES_MM = (66, 84, 62)
_SAMPLED_VOXELS = 2**15
_FIRST_LEVELS = (0.25, 0.55, 0.8)
_BACKGROUND = 0.05
# A tissue's standard deviation, as a fraction of the distance from CSF to white matter.
_SPREAD = 0.16


def tissue_layer(spec: NetworkSpec) -> nn.Module:
    """Make the layer that turns the network's input into two tissue maps."""
    grid, spacing = spec.grid, spec.spacing
    if max(spacing) < _FINEST_MM:
        raise UserError(
            f"The scans' headers give voxels of {max(spacing):g} mm, too fine for a head, and "
            f"{spec.architecture} works in millimetres. Fix the headers, or use --set models=icae."
        )
    return GivenGreyMatter(spacing) if spec.grey_matter else TissueMaps(grid, spacing)


def block_sides(spacing: Sequence[float]) -> tuple[int, ...]:
    """Count the scan's voxels in one voxel of the tissue maps, along each axis."""
    return tuple(max(1, round(_MAP_MM / mm)) for mm in spacing)


def block_means(maps: Tensor, block: Sequence[int]) -> Tensor:
    """Average pooling in ceil mode, which torch refuses where a side is shorter than the block."""
    if math.prod(block) == 1:
        return maps
    window = list(map(min, block, maps.shape[2:]))
    return functional.avg_pool3d(maps, window, ceil_mode=True)


def block_fractions(scans: Tensor, block: Sequence[int]) -> Tensor:
    """Return each block's fraction of the voxels. Blocks at the far edges may be smaller."""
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
        self.register_buffer("sampled", _brain_voxels(grid, spacing), persistent=False)
        self.register_buffer("first_levels", torch.tensor(_FIRST_LEVELS), persistent=False)

    def forward(self, scans: Tensor) -> Tensor:
        levels = self.levels(scans)
        low, high = levels[:, :-1], levels[:, 1:]
        variance = (_SPREAD * (levels[:, 2:] - levels[:, :1])).square().clamp(min=1e-4)
        # Of two neighbouring Gaussian tissues, the darker one's posterior is a sigmoid.
        slopes = (low - high) / variance
        offsets = -slopes * (low + high) / 2
        if can_use_kernels(scans) and not scans.requires_grad:
            darker = mean_sigmoids(scans, slopes, offsets, self.block)
        else:
            logits = (scans * slopes[..., None, None, None]).add_(offsets[..., None, None, None])
            darker = block_means(logits.sigmoid_(), self.block)
        csf, not_white = darker.unbind(1)
        return torch.stack([csf, not_white - csf], dim=-1).movedim(-1, 1)

    @torch.no_grad()
    def levels(self, scans: Tensor) -> Tensor:
        """Estimate each scan's intensities of CSF, grey and white matter by k-means."""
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
    """Replaces `TissueMaps` for grey-matter input. Its channels are 1 - grey and grey."""

    def __init__(self, spacing: Sequence[float]) -> None:
        super().__init__()
        self.block = block_sides(spacing)

    def forward(self, scans: Tensor) -> Tensor:
        grey = block_means(scans, self.block)
        return torch.cat([1 - grey, grey], dim=1)


def _brain_voxels(grid: Sequence[int], spacing: Sequence[float]) -> Tensor:
    """Sample a brain-sized ellipsoid in the grid's middle evenly, to avoid scalp and neck."""
    axes = zip(grid, spacing, _BRAIN_HALF_AXES_MM, strict=True)
    x, y, z = np.ix_(*((np.arange(side) - (side - 1) / 2) * mm / half for side, mm, half in axes))
    inside = np.flatnonzero(x * x + y * y + z * z < 1)
    picks = np.linspace(0, len(inside) - 1, min(len(inside), _SAMPLED_VOXELS))
    return torch.from_numpy(inside[picks.round().astype(int)])
