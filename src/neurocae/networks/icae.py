"""The inception autoencoder of Oh et al. 2019: its third stage feeds the output directly."""

import math

from torch import nn

from neurocae.networks.architecture import Architecture
from neurocae.networks.decoder import Decoder
from neurocae.networks.layers import MAPS, Inception, initialise_for_relu, pooled, stem


def _encoder(dropout: float) -> nn.Module:
    layers = nn.Sequential(*stem(dropout), Inception(MAPS), nn.MaxPool3d(2, ceil_mode=True))
    return initialise_for_relu(layers)


def _decoder(dropout: float) -> nn.Module:
    return Decoder(Inception(Inception.outputs), channels=Inception.outputs, dropout=dropout)


def _head(features: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, classes), nn.SELU())


ICAE = Architecture(
    encoder=_encoder,
    decoder=_decoder,
    features=lambda grid: Inception.outputs * math.prod(pooled(grid, 3)),
    head=_head,
)
