"""The inception autoencoder of Oh et al. 2019: its third stage feeds the output directly."""

import math

from torch import nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.decoder import Decoder
from neurocae.networks.layers import MAPS, Inception, initialise_for_relu, pooled_shape, stem


def _encoder(dropout: float) -> nn.Module:
    layers = nn.Sequential(*stem(dropout), Inception(MAPS), nn.MaxPool3d(2, ceil_mode=True))
    return initialise_for_relu(layers)


def _decoder(dropout: float) -> nn.Module:
    return Decoder(Inception(Inception.outputs), channels=Inception.outputs, dropout=dropout)


def _head(features: int, classes: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, classes), nn.SELU())


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: _encoder(spec.dropout),
        decoder=lambda: _decoder(spec.dropout),
        features=Inception.outputs * math.prod(pooled_shape(spec.grid, 3)),
        head=_head,
    )
