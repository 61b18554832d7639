"""The normative autoencoder, the default: it shows a classifier what is unusual in a brain.

Brains differ from each other in a few broad ways, by age, build and scanner, and those hide a local
loss of tissue. A linear autoencoder learns them from unlabelled scans. What it cannot reconstruct
goes to the classifier beside the tissue maps themselves, in which a broad disease still shows.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.config.network_table import NAE_COMPONENTS, NAE_SCALES
from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.smoothing import Smoothing
from neurocae.networks.tissue_maps import TISSUES, block_means, block_sides, tissue_layer

_SCANS_PER_COMPONENT = 8
# Of the mean variance. It keeps cells that hardly vary from counting as much as the others.
_VARIANCE_FLOOR = 0.05


class Encoder(nn.Module):
    """Computes the tissue maps and, as two more channels, their residuals."""

    mean: Tensor
    deviation: Tensor
    """The standard deviation. Weights files store it under this name."""
    components: Tensor
    """Orthonormal rows, in standard deviations. Those that were not learnt are zero."""

    def __init__(self, *, tissues: nn.Module, cells: Sequence[int]) -> None:
        super().__init__()
        self.tissues = tissues
        self.register_buffer("mean", torch.zeros(TISSUES, *cells))
        self.register_buffer("deviation", torch.ones(TISSUES, *cells))
        self.register_buffer("components", torch.zeros(NAE_COMPONENTS, self.mean.numel()))

    def forward(self, scans: Tensor) -> Tensor:
        with torch.autocast(scans.device.type, enabled=False):  # Residuals are small differences.
            maps = self.tissues(scans)
            expected = (self.code(maps) @ self.components).view(maps.shape) * self.deviation
            return torch.cat([maps, maps - self.mean - expected], dim=1)

    def code(self, maps: Tensor) -> Tensor:
        return ((maps - self.mean) / self.deviation).flatten(1) @ self.components.T

    def solve(self, maps: Tensor) -> float:
        """Fit the principal components, a linear autoencoder's best weights. Return the mean error.

        `maps` is overwritten.
        """
        variance, self.mean = torch.var_mean(maps, dim=0, correction=0)
        self.deviation = (variance + _VARIANCE_FLOOR * variance.mean() + 1e-12).sqrt()
        rows = maps.sub_(self.mean).div_(self.deviation).flatten(1)
        eigenvalues, eigenvectors = torch.linalg.eigh((rows @ rows.T).double())
        # From few scans, more components would only memorise them.
        count = min(NAE_COMPONENTS, len(rows) // _SCANS_PER_COMPONENT)
        leading = eigenvectors.flip(1)[:, :count].T.float() @ rows
        self.components[:count] = functional.normalize(leading, dim=1)
        return float(eigenvalues.flip(0)[count:].sum() / rows.numel())


class Decoder(nn.Module):
    """Reconstructs the scan as the mean image plus each component's change to its cells."""

    mean: Tensor
    changes: Tensor

    def __init__(self, *, grid: Sequence[int], cell: Sequence[int], cells: Sequence[int]) -> None:
        super().__init__()
        self.cell = cell
        self.register_buffer("mean", torch.zeros(*grid))
        self.register_buffer("changes", torch.zeros(NAE_COMPONENTS, *cells))

    def forward(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        change = torch.tensordot(code, self.changes, dims=1)[:, None]
        change = functional.interpolate(change, scale_factor=self.cell, mode="trilinear")
        return (self.mean + change[..., : grid[0], : grid[1], : grid[2]]).logit(eps=1e-4)


def solve_autoencoder(network: nn.Module, batches: Iterable[Tensor], count: int) -> float:
    """Fit encoder and decoder in one pass over `count` scans. Return the encoder's mean error."""
    encoder, decoder = network.encoder, network.decoder
    assert isinstance(encoder, Encoder) and isinstance(decoder, Decoder)
    maps = encoder.mean.new_empty(count, *encoder.mean.shape)
    images, done = maps.new_empty(count, *decoder.changes.shape[1:]), 0
    for scans in batches:
        rows, done = slice(done, done + len(scans)), done + len(scans)
        maps[rows], images[rows] = encoder.tissues(scans), block_means(scans, decoder.cell)[:, 0]
        decoder.mean += scans.sum(dim=(0, 1)) / count
    error = encoder.solve(maps)
    codes = maps.flatten(1) @ encoder.components.T  # They are uncorrelated, with a mean of zero.
    weights = codes / codes.square().sum(dim=0).clamp(min=1e-6)
    decoder.changes = torch.tensordot(weights.T, images, dims=1)
    return error


class _TissueCells(nn.Module):
    """The tissue maps at half their resolution: cells of about 5 mm."""

    def __init__(self, tissues: nn.Module) -> None:
        super().__init__()
        self.maps = tissues

    def forward(self, scans: Tensor) -> Tensor:
        return block_means(self.maps(scans), (2, 2, 2)).contiguous()


class _Scales(nn.ModuleList):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([smoothing(maps) for smoothing in self], dim=1)


def build(spec: NetworkSpec) -> Architecture:
    grid, spacing = spec.grid, spec.spacing
    tissues = _TissueCells(tissue_layer(spec))
    cell = tuple(2 * count for count in block_sides(spacing))
    cells = [-(-side // count) for side, count in zip(grid, cell, strict=True)]
    scales = [
        Smoothing(grid, spacing, stride=cell, fwhm=fwhm, bilateral=bilateral)
        for fwhm, bilateral in NAE_SCALES
    ]
    return Architecture(
        encoder=partial(Encoder, tissues=tissues, cells=cells),
        decoder=partial(Decoder, grid=grid, cell=cell, cells=cells),
        solve=solve_autoencoder,
        summarise=_Scales(scales),
        features=2 * TISSUES * sum(scale.positions for scale in scales),
    )
