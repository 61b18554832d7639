"""The tissue autoencoder: a network that a hundred subjects suffice for.

It is given what voxel-based morphometry knows, and what a plain network would have to learn: the
tissue classes, smoothing over 6 mm, and that the disease takes both hemispheres.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from neurocae.config.network_table import TCAE_FWHM_MM
from neurocae.networks.assembly import Architecture, Autoencoder, NetworkSpec
from neurocae.networks.decoder import UpConv
from neurocae.networks.layers import MAPS, ConvPool, GaussianDropout, initialise_for_relu
from neurocae.networks.smoothing import Smoothing
from neurocae.networks.tissue_maps import (
    TISSUES,
    block_fractions,
    block_means,
    block_sides,
    tissue_layer,
)

# Learnt maps beside the tissue maps would be more features for chance to favour. As a small
# correction they add none, and grow only as far as the data carry them.
_CORRECTION_GAIN = 0.1
_TYPICAL_FRACTION = 1 / 3
# Adam moves a weight by about the learning rate. Without this, logits would take epochs to grow.
_OUTPUT_GAIN = 4


class Encoder(nn.Module):
    """The tissue maps at half their resolution, plus a correction that two convolutions learn."""

    def __init__(self, dropout: float, *, tissues: nn.Module) -> None:
        super().__init__()
        self.tissues = tissues
        self.convolutions = nn.Sequential(
            ConvPool(TISSUES), GaussianDropout(dropout), nn.Conv3d(MAPS, TISSUES, 3, padding=1)
        )
        initialise_for_relu(self)

    def forward(self, scans: Tensor) -> Tensor:
        tissues = self.tissues(scans)
        correction = self.convolutions(tissues - _TYPICAL_FRACTION)
        return block_means(tissues, (2, 2, 2)).add(correction, alpha=_CORRECTION_GAIN)


class BlockDecoder(nn.Module):
    """Turns the corrected maps into the scan's logits, which are equal within a block."""

    def __init__(self, dropout: float, *, block: Sequence[int]) -> None:
        super().__init__()
        self.block = block
        self.dropout = GaussianDropout(dropout)
        self.to_blocks = UpConv(TISSUES, 1)
        nn.init.zeros_(self.to_blocks.weight)

    def block_logits(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        blocks = [math.ceil(side / count) for side, count in zip(grid, self.block, strict=True)]
        return self.to_blocks(self.dropout(code), blocks) * _OUTPUT_GAIN

    def forward(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        logits = self.block_logits(code, grid)
        for axis, count in enumerate(self.block):
            logits = logits.repeat_interleave(count, axis + 2).narrow(axis + 2, 0, grid[axis])
        return logits


def block_loss(network: Autoencoder, scans: Tensor) -> Tensor:
    """Compute the reconstruction loss without full-size logits.

    The loss is linear in the voxels that share a logit, so each block's mean will do.
    """
    decoder = cast(BlockDecoder, network.decoder)
    logits = decoder.block_logits(network.encode(scans), scans.shape[2:])
    means, weights = block_means(scans, decoder.block), block_fractions(scans, decoder.block)
    total = functional.binary_cross_entropy_with_logits(logits, means, weights, reduction="sum")
    return total / len(scans)


def build(spec: NetworkSpec) -> Architecture:
    grid, spacing = spec.grid, spec.spacing
    tissues = tissue_layer(spec)
    block = block_sides(spacing)
    summary = Smoothing(
        grid,
        spacing,
        stride=[2 * count for count in block],
        fwhm=TCAE_FWHM_MM,
        bilateral=True,
        subsampled=False,
    )
    return Architecture(
        encoder=partial(Encoder, spec.dropout, tissues=tissues),
        decoder=partial(BlockDecoder, spec.dropout, block=block),
        pretraining=lambda network: [(block_loss, [network])],
        summarise=summary,
        features=TISSUES * summary.positions,
    )
