"""The densely connected network with connection-wise attention of Rao et al."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import NormRelu, global_average

_CHANNELS = (32, 64, 128)
_LAYERS = 4


class AttentionBlock(nn.Module):
    """Each layer, and the output, reads a learnt weighted sum of all that came before it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(NormRelu(channels), nn.Conv3d(channels, channels, 3, padding=1))
            for _ in range(_LAYERS)
        )
        self.attention = nn.ParameterList(
            torch.full((earlier,), 1 / earlier) for earlier in range(1, _LAYERS + 2)
        )

    def forward(self, maps: Tensor) -> Tensor:
        earlier = [maps]
        for layer in self.layers:
            earlier.append(layer(self._weighted_sum(earlier)))
        return self._weighted_sum(earlier)

    def _weighted_sum(self, earlier: Sequence[Tensor]) -> Tensor:
        weights = self.attention[len(earlier) - 1]
        first, *others = (weight * maps for weight, maps in zip(weights, earlier, strict=True))
        return sum(others, start=first)


def _stage(entry: list[nn.Module], channels: int) -> nn.Module:
    return nn.Sequential(*entry, nn.MaxPool3d(2, ceil_mode=True), AttentionBlock(channels))


def _encoder() -> nn.Module:
    return nn.Sequential(
        _stage([nn.Conv3d(1, _CHANNELS[0], 3, stride=2, padding=1)], _CHANNELS[0]),
        *(
            _stage([NormRelu(inputs), nn.Conv3d(inputs, outputs, 1)], outputs)
            for inputs, outputs in pairwise(_CHANNELS)
        ),
        NormRelu(_CHANNELS[-1]),
    )


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(encoder=_encoder, summarise=global_average, features=_CHANNELS[-1])
