"""ResNet-50 with pre-activation bottlenecks in 3D, under the head of Rao et al.

Layers are named as in the ImageNet checkpoint, so that its weights load by name.
"""

from torch import Tensor, nn

from neurocae.networks.assembly import Architecture, NetworkSpec
from neurocae.networks.layers import (
    ImageNetRange,
    NormRelu,
    global_average,
    named_sequential,
    scaled_channels,
)

_STAGES = ((256, 3), (512, 4), (1024, 6), (2048, 3))  # Channels, blocks


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, stride: int = 1, first: bool = False) -> None:
        super().__init__()
        neck = outputs // 4
        self.downsample = (
            named_sequential(conv=_conv(inputs, outputs, 1, stride)) if first else None
        )
        self.norm1, self.conv1 = NormRelu(inputs), _conv(inputs, neck, 1)
        self.norm2, self.conv2 = NormRelu(neck), _conv(neck, neck, 3, stride)
        self.norm3, self.conv3 = NormRelu(neck), _conv(neck, outputs, 1)
        nn.init.zeros_(self.conv3.weight)  # From scratch, each block starts as its shortcut.

    def forward(self, maps: Tensor) -> Tensor:
        active = self.norm1(maps)
        change = self.conv3(self.norm3(self.conv2(self.norm2(self.conv1(active)))))
        return change + (self.downsample(active) if self.downsample else maps)


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv3d:
    return nn.Conv3d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


def _encoder(width: float) -> nn.Module:
    inputs = scaled_channels(64, width)
    stem = named_sequential(
        range=ImageNetRange(), conv=_conv(1, inputs, 7, 2), pool=nn.MaxPool3d(3, 2, padding=1)
    )
    stages = nn.Sequential()
    for channels, count in _STAGES:
        outputs = 4 * scaled_channels(channels // 4, width)
        blocks = [_Bottleneck(inputs, outputs, stride=2 if stages else 1, first=True)]
        blocks += [_Bottleneck(outputs, outputs) for _ in range(count - 1)]
        stages.append(named_sequential(blocks=nn.Sequential(*blocks)))
        inputs = outputs
    return named_sequential(stem=stem, stages=stages, norm=NormRelu(inputs))


def _head(features: int, classes: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Dropout(0.5),
        nn.Linear(features, features),
        nn.ReLU(),
        nn.Dropout(0.5),
        nn.Linear(features, classes),
    )


def build(spec: NetworkSpec) -> Architecture:
    return Architecture(
        encoder=lambda: _encoder(spec.width),
        summarise=global_average,
        features=4 * scaled_channels(_STAGES[-1][0] // 4, spec.width),
        head=_head,
    )
