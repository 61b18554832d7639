"""The convolutional autoencoder of Oh et al. 2019: three plain stages, three dense layers."""

import math

from torch import nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.decoder import Decoder
from neurocae.networks.layers import MAPS, ConvPool, initialise_for_relu, pooled_shape, stem


def _encoder(dropout: float) -> nn.Module:
    return initialise_for_relu(nn.Sequential(*stem(dropout), ConvPool(MAPS)))


def _decoder(dropout: float) -> nn.Module:
    first = nn.Sequential(nn.Conv3d(MAPS, MAPS, 3, padding=1), nn.ReLU())
    return Decoder(first, channels=MAPS, dropout=dropout)


def _head(features: int, classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(features, 32),
        nn.SELU(),
        nn.Linear(32, 16),
        nn.SELU(),
        nn.Linear(16, classes),
        nn.SELU(),
    )


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: _encoder(spec.dropout),
        decoder=lambda: _decoder(spec.dropout),
        features=MAPS * math.prod(pooled_shape(spec.grid, 3)),
        head=_head,
    )
