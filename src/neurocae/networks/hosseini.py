"""The stacked autoencoder of Hosseini-Asl et al., as Oh et al. 2019 describe it."""

import math
from collections.abc import Sequence

from torch import Tensor, nn

from neurocae.networks.architecture import Architecture
from neurocae.networks.decoder import UpConv
from neurocae.networks.layers import MAPS, ConvPool, dense, initialise_for_relu, pooled

_INPUTS = (1, MAPS, MAPS)


class StackedDecoder(nn.ModuleList):
    """For each layer of the encoder, one that undoes it."""

    def __init__(self) -> None:
        super().__init__(UpConv(MAPS, channels) for channels in _INPUTS)
        # From a random output, the quickest way to a lower loss is to silence the encoder.
        for weights in self.parameters():
            nn.init.zeros_(weights)

    def forward(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        for depth in range(len(self) - 1, 0, -1):
            code = self[depth](code, pooled(grid, depth)).relu()
        return self[0](code, grid)


HOSSEINI = Architecture(
    encoder=lambda dropout: initialise_for_relu(nn.Sequential(*map(ConvPool, _INPUTS))),
    decoder=lambda dropout: StackedDecoder(),
    features=lambda grid: MAPS * math.prod(pooled(grid, 3)),
    head=lambda features, classes: nn.Sequential(*dense(features, 128, 64, classes)),
)
