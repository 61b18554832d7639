"""The network of Rieke et al., with the poolings of 2 that Oh et al. 2019 give it."""

import math
from itertools import pairwise

from torch import nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import dense, pooled_shape

_CHANNELS = (1, 8, 16, 32, 64)


def _stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, padding=1),
        nn.BatchNorm3d(outputs),
        nn.MaxPool3d(2, ceil_mode=True),
        nn.ReLU(),  # It commutes with the maximum, and here there is an eighth as much to do.
    )


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: nn.Sequential(*(_stage(*pair) for pair in pairwise(_CHANNELS))),
        features=_CHANNELS[-1] * math.prod(pooled_shape(spec.grid, 4)),
        head=lambda features, classes: nn.Sequential(
            nn.Dropout(0.8), *dense(features, 128, 64, classes)
        ),
    )
