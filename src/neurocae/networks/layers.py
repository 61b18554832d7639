"""Building blocks that the architectures share. All of them take any grid, thin slabs included."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.kernels.conv_pool import conv_pool
from neurocae.kernels.local_max import local_max
from neurocae.kernels.noise import multiply_by_noise

MAPS = 10
"""Channels of each convolution in the networks of Oh et al."""


def pooled_shape(shape: Sequence[int], times: int) -> tuple[int, ...]:
    """Return the shape after `times` ceil-mode poolings by 2."""
    return tuple(math.ceil(side / 2**times) for side in shape)


def scaled_channels(channels: int, width: float) -> int:
    return math.ceil(channels * width)


def named_sequential(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def dense(*sizes: int) -> Sequence[nn.Module]:
    """Make linear layers with ReLUs between them."""
    return [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU())][:-1]


def global_average(maps: Tensor) -> Tensor:
    return maps.mean(dim=(2, 3, 4))


def initialise_for_relu(module: nn.Module) -> nn.Module:
    """Apply He initialisation. Under torch's default, the signal fades in each layer."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv3d) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.bias)
    return module


class NormRelu(nn.BatchNorm3d):
    """Batch norm, then ReLU."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps).relu_()


class ImageNetRange(nn.Module):
    """Rescales [0, 1] to the [-1, 1] that the ImageNet weights were learnt on."""

    def forward(self, scans: Tensor) -> Tensor:
        return scans * 2 - 1


class GaussianDropout(nn.Module):
    """Multiplies by N(1, p / (1 - p)) while training."""

    def __init__(self, ratio: float) -> None:
        super().__init__()
        self.std = math.sqrt(ratio / (1 - ratio))

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training or not self.std:
            return maps
        return multiply_by_noise(maps, self.std)


class ConvPool(nn.Conv3d):
    """3³ convolution, ReLU and max-pooling."""

    def __init__(self, inputs: int) -> None:
        super().__init__(inputs, MAPS, 3, padding=1)

    def forward(self, maps: Tensor) -> Tensor:
        assert self.bias is not None
        return conv_pool(maps, self.weight, self.bias)


def stem(dropout: float) -> list[nn.Module]:
    """Make the two stages that both of the paper's encoders begin with."""
    return [ConvPool(1), GaussianDropout(dropout), ConvPool(MAPS), GaussianDropout(dropout)]


class Pointwise(nn.Conv3d):
    """A 1³ convolution. On one thread, torch's own would give up the channels-last layout."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)

    def forward(self, maps: Tensor) -> Tensor:
        mixed = functional.linear(maps.movedim(1, -1), self.weight.flatten(1), self.bias)
        return mixed.movedim(-1, 1)


class LocalMax(nn.Module):
    """3³ max-pooling that keeps the grid."""

    def forward(self, maps: Tensor) -> Tensor:
        return local_max(maps)


class Inception(nn.Module):
    """Four parallel branches: 1³; 1³→3³; 1³→3³→3³; pool→1³."""

    outputs = 4 * MAPS

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                _convolutions(inputs, wide=0),
                _convolutions(inputs, wide=1),
                _convolutions(inputs, wide=2),
                nn.Sequential(LocalMax(), _convolutions(inputs, wide=0)),
            ]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], dim=1)


def _convolutions(inputs: int, *, wide: int) -> nn.Sequential:
    """Make a 1³ convolution, followed by `wide` convolutions of 3³."""
    layers: list[nn.Module] = [Pointwise(inputs, MAPS), nn.ReLU()]
    for _ in range(wide):
        layers += [nn.Conv3d(MAPS, MAPS, 3, padding=1), nn.ReLU()]
    return nn.Sequential(*layers)
