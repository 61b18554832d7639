"""The tissue autoencoder: a network that a hundred subjects suffice for.

It is given what voxel-based morphometry knows, and what a plain network would have to learn: the
tissue classes, smoothing over 6 mm, and that the disease takes both hemispheres.
"""

import math
from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from neurocae.networks.architecture import Architecture
from neurocae.networks.decoder import UpConv
from neurocae.networks.layers import MAPS, ConvPool, GaussianDropout, initialise_for_relu
from neurocae.networks.smoothing import Smoothing
from neurocae.networks.tissue_maps import (
    TISSUES,
    block_means,
    block_sides,
    tissue_layer,
)
from neurocae.networks.traits import TCAE_FWHM_MM, TCAE_PACE

# Learnt maps beside the tissue maps would be more features for chance to favour. As a small
# correction they add none, and grow only as far as the data carry them.
_CORRECTION_GAIN = 0.1
_TYPICAL_SHARE = 1 / 3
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
        correction = self.convolutions(tissues - _TYPICAL_SHARE)
        return block_means(tissues, (2, 2, 2)).add(correction, alpha=_CORRECTION_GAIN)


class BlockDecoder(nn.Module):
    """From the corrected maps back to the scan's logits, which are equal within a block."""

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


def tcae(grid: Sequence[int], spacing: Sequence[float], *, grey_matter: bool) -> Architecture:
    tissues = tissue_layer("tcae", grid, spacing, grey_matter=grey_matter)
    block = block_sides(spacing)
    summary = Smoothing(
        grid,
        spacing,
        stride=[2 * count for count in block],
        fwhm=TCAE_FWHM_MM,
        bilateral=True,
        thinned=False,
    )
    return Architecture(
        encoder=partial(Encoder, tissues=tissues),
        decoder=partial(BlockDecoder, block=block),
        summarise=summary,
        features=lambda grid: TISSUES * summary.places,
        head=lambda features, classes: nn.Sequential(nn.Linear(features, classes)),
        pace=TCAE_PACE,
    )
