"""Inception-ResNet-v2 in 3D, under the head of Rao et al.

Layers are named as in the ImageNet checkpoint, so that its weights load by name. Unlike the
2D network, every layer pads: otherwise no side could be shorter than 75 voxels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import ImageNetRange, named_sequential, scaled_channels

_FEATURES = 1536


class _Conv(NamedTuple):
    channels: int
    kernel: int | tuple[int, int, int] = 1
    stride: int = 1


class _LocalMean(nn.Module):
    """The mean of each 3³ neighbourhood's voxels. AvgPool3d refuses sides under 3."""

    def forward(self, maps: Tensor) -> Tensor:
        total, fraction_inside = (
            functional.avg_pool3d(functional.pad(values, [1] * 6), 3, stride=1)
            for values in (maps, torch.ones_like(maps[:1, :1]))
        )
        return total / fraction_inside


_Branch = Sequence[_Conv | nn.Module]
_HALVE = nn.MaxPool3d(3, stride=2, padding=1)

_MIXED_5B: list[_Branch] = [
    [_Conv(96)],
    [_Conv(48), _Conv(64, 5)],
    [_Conv(64), _Conv(96, 3), _Conv(96, 3)],
    [_LocalMean(), _Conv(64)],
]
_BLOCK_35: list[_Branch] = [
    [_Conv(32)],
    [_Conv(32), _Conv(32, 3)],
    [_Conv(32), _Conv(48, 3), _Conv(64, 3)],
]
_MIXED_6A: list[_Branch] = [
    [_Conv(384, 3, 2)],
    [_Conv(256), _Conv(256, 3), _Conv(384, 3, 2)],
    [_HALVE],
]
_BLOCK_17: list[_Branch] = [
    [_Conv(192)],
    [_Conv(128), _Conv(160, (1, 7, 1)), _Conv(192, (7, 1, 1))],
]
_MIXED_7A: list[_Branch] = [
    [_Conv(256), _Conv(384, 3, 2)],
    [_Conv(256), _Conv(288, 3, 2)],
    [_Conv(256), _Conv(288, 3), _Conv(320, 3, 2)],
    [_HALVE],
]
_BLOCK_8: list[_Branch] = [[_Conv(192)], [_Conv(192), _Conv(224, (1, 3, 1)), _Conv(256, (3, 1, 1))]]


def _chain(inputs: int, branch: _Branch, width: float) -> tuple[nn.Module, int]:
    """Build a branch. Return its layers and its number of output channels."""
    layers: list[nn.Module] = []
    for layer in branch:
        if isinstance(layer, _Conv):
            outputs = scaled_channels(layer.channels, width)
            x, y, z = (layer.kernel,) * 3 if isinstance(layer.kernel, int) else layer.kernel
            padding = x // 2, y // 2, z // 2
            conv = nn.Conv3d(inputs, outputs, (x, y, z), layer.stride, padding, bias=False)
            norm = nn.BatchNorm3d(outputs, eps=1e-3)
            layer, inputs = (
                named_sequential(conv=conv, bn=norm, relu=nn.ReLU(inplace=True)),
                outputs,
            )
        layers.append(layer)
    return layers[0] if len(layers) == 1 else nn.Sequential(*layers), inputs


class _Mixed(nn.Module):
    """Parallel branches, concatenated along the channels."""

    def __init__(self, inputs: int, branches: list[_Branch], width: float) -> None:
        super().__init__()
        self.outputs = 0
        self._names = [f"branch{number}" for number in range(len(branches))]
        for name, branch in zip(self._names, branches, strict=True):
            layers, channels = _chain(inputs, branch, width)
            self.add_module(name, layers)
            self.outputs += channels

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([self.get_submodule(name)(maps) for name in self._names], dim=1)


class _Residual(_Mixed):
    def __init__(
        self, inputs: int, branches: list[_Branch], width: float, scale: float, relu: bool = True
    ) -> None:
        super().__init__(inputs, branches, width)
        self.conv2d = nn.Conv3d(self.outputs, inputs, 1)
        self.outputs, self._scale, self._relu = inputs, scale, relu

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.add(self.conv2d(super().forward(maps)), alpha=self._scale)
        return maps.relu_() if self._relu else maps


def _encoder(width: float) -> nn.Module:
    stem: dict[str, _Conv | nn.Module] = {
        "range": ImageNetRange(),
        "conv2d_1a": _Conv(32, 3, 2),
        "conv2d_2a": _Conv(32, 3),
        "conv2d_2b": _Conv(64, 3),
        "maxpool_3a": _HALVE,
        "conv2d_3b": _Conv(80),
        "conv2d_4a": _Conv(192, 3),
        "maxpool_5a": _HALVE,
    }
    layers, channels = {}, 1
    for name, layer in stem.items():
        layers[name], channels = _chain(channels, [layer], width)
    for name, mixed, repeat, block, count, scale in (
        ("mixed_5b", _MIXED_5B, "repeat", _BLOCK_35, 10, 0.17),
        ("mixed_6a", _MIXED_6A, "repeat_1", _BLOCK_17, 20, 0.1),
        ("mixed_7a", _MIXED_7A, "repeat_2", _BLOCK_8, 9, 0.2),
    ):
        layers[name] = entry = _Mixed(channels, mixed, width)
        channels = entry.outputs
        layers[repeat] = nn.Sequential(
            *(_Residual(channels, block, width, scale) for _ in range(count))
        )
    layers["block8"] = _Residual(channels, _BLOCK_8, width, scale=1, relu=False)
    layers["conv2d_7b"], _ = _chain(channels, [_Conv(_FEATURES)], width)
    return named_sequential(**layers)


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: _encoder(spec.width),
        summarise=lambda code: code.amax(dim=(2, 3, 4)),
        features=scaled_channels(_FEATURES, spec.width),
        head=lambda features, classes: nn.Sequential(nn.Dropout(0.8), nn.Linear(features, classes)),
    )
