"""The decoder of the convolutional autoencoders, and its upsampling layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.kernels.reordering import interleave
from neurocae.networks.layers import MAPS, GaussianDropout, initialise_for_relu, pooled_shape


class UpConv(nn.Conv3d):
    """Nearest-neighbour upsampling by 2, then a 3³ convolution, cut to the wanted grid.

    The upsampled maps are never made: each of the 8 voxels that one input voxel becomes is a 2³
    convolution of the small maps, with the kernel's taps summed where they hit the same voxel.
    """

    taps: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)
        # Small voxels i - 1 and i give the large voxels 2i - 1 and 2i.
        odd, even = [[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]
        self.register_buffer("taps", torch.tensor([odd, even]).float(), persistent=False)

    def forward(self, maps: Tensor, grid: Sequence[int]) -> Tensor:  # type: ignore[override]
        assert self.bias is not None
        kernels = torch.einsum("adx,bey,cfz,oixyz->abcoidef", *[self.taps] * 3, self.weight)
        phases = functional.conv3d(maps, kernels.flatten(0, 3), self.bias.repeat(8), padding=1)
        return interleave(phases, grid)


class Decoder(nn.Module):
    """The mirror of a three-stage encoder. It gives logits; the sigmoid is in the loss."""

    def __init__(self, first: nn.Module, *, channels: int, dropout: float) -> None:
        super().__init__()
        self.first = first
        self.dropout = GaussianDropout(dropout)
        self.to_quarter = UpConv(channels, MAPS)
        self.to_half = UpConv(MAPS, MAPS)
        self.to_whole = UpConv(MAPS, 1)
        initialise_for_relu(self)
        # From a random output, the quickest way to a lower loss is to silence the encoder.
        nn.init.zeros_(self.to_whole.weight)

    def forward(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        maps = self.to_quarter(self.dropout(self.first(code)), pooled_shape(grid, 2)).relu()
        maps = self.to_half(self.dropout(maps), pooled_shape(grid, 1)).relu()
        return self.to_whole(maps, grid)
