"""The stacked autoencoder of Hosseini-Asl et al., as Oh et al. 2019 describe it."""

import math
from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn
from torch.nn import functional

from neurocae.networks.assembly import Architecture, Autoencoder, NetworkSpec, PretrainingStages
from neurocae.networks.decoder import UpConv
from neurocae.networks.layers import MAPS, ConvPool, dense, initialise_for_relu, pooled_shape

_INPUTS = (1, MAPS, MAPS)


class StackedDecoder(nn.ModuleList):
    """One decoder layer for each layer of the encoder."""

    def __init__(self) -> None:
        super().__init__(UpConv(MAPS, channels) for channels in _INPUTS)
        # From a random output, the quickest way to a lower loss is to silence the encoder.
        for weights in self.parameters():
            nn.init.zeros_(weights)

    def forward(self, code: Tensor, grid: Sequence[int]) -> Tensor:
        for depth in range(len(self) - 1, 0, -1):
            code = self[depth](code, pooled_shape(grid, depth)).relu()
        return self[0](code, grid)


def _layer_loss(network: Autoencoder, scans: Tensor, *, depth: int) -> Tensor:
    """Score how well one layer reconstructs its own input: the scan, or the maps below it."""
    layers, maps = list(network.encoder.children()), network.standardised(scans)
    for layer in layers[:depth]:
        maps = layer(maps)
    decode = network.decoder.get_submodule(str(depth))
    decoded = decode(layers[depth](maps), maps.shape[2:])
    if depth:
        return functional.mse_loss(decoded, maps)
    return functional.binary_cross_entropy_with_logits(network.with_mean_image(decoded), scans)


def _layer_by_layer(network: Autoencoder) -> PretrainingStages:
    pairs = zip(network.encoder.children(), network.decoder.children(), strict=True)
    return [(partial(_layer_loss, depth=depth), pair) for depth, pair in enumerate(pairs)]


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: initialise_for_relu(nn.Sequential(*map(ConvPool, _INPUTS))),
        decoder=StackedDecoder,
        pretraining=_layer_by_layer,
        features=MAPS * math.prod(pooled_shape(spec.grid, 3)),
        head=lambda features, classes: nn.Sequential(*dense(features, 128, 64, classes)),
    )
