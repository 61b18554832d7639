"""The VoxResNet of Korolev et al.: six residual blocks in three stages."""

import math
from itertools import pairwise

from torch import Tensor, nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import NormRelu, dense, pooled_shape, scaled_channels

_LAST_POOL = 7


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(*_preactivated(channels, channels), *_preactivated(channels, channels))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + super().forward(maps)


def _preactivated(inputs: int, outputs: int, *, stride: int = 1) -> list[nn.Module]:
    return [NormRelu(inputs), nn.Conv3d(inputs, outputs, 3, stride, padding=1)]


def _stage(inputs: int, outputs: int) -> nn.Module:
    halving = _preactivated(inputs, outputs, stride=2)
    return nn.Sequential(*halving, _Residual(outputs), _Residual(outputs))


def build(spec: NetworkSpec) -> Architecture:
    channels = [scaled_channels(count, spec.width) for count in (32, 64, 64, 128)]
    first = channels[0]
    last_grid = [math.ceil(side / _LAST_POOL) for side in pooled_shape(spec.grid, 3)]
    return Architecture(
        encoder=lambda: nn.Sequential(
            nn.Sequential(nn.Conv3d(1, first, 3, padding=1), *_preactivated(first, first)),
            *(_stage(*pair) for pair in pairwise(channels)),
            nn.MaxPool3d(_LAST_POOL, ceil_mode=True),
        ),
        features=channels[-1] * math.prod(last_grid),
        head=lambda features, classes: nn.Sequential(*dense(features, 128, classes)),
    )
