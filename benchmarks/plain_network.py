"""`icae` from stock layers, as one would write it from the paper.

It is the benchmark's baseline and the tests' reference, so it shares no code with neurocae. Its
parameters come in the same order as the product's.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class GaussianDropout(nn.Module):
    def __init__(self, ratio: float) -> None:
        super().__init__()
        self.std = math.sqrt(ratio / (1 - ratio))

    def forward(self, maps: Tensor) -> Tensor:
        return maps * (1 + self.std * torch.randn_like(maps)) if self.training else maps


def _conv(inputs: int, kernel: int = 3) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, 10, kernel, padding=kernel // 2), nn.ReLU(inplace=True))


class Inception(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [
                _conv(inputs, 1),
                nn.Sequential(_conv(inputs, 1), _conv(10)),
                nn.Sequential(_conv(inputs, 1), _conv(10), _conv(10)),
                nn.Sequential(nn.MaxPool3d(3, stride=1, padding=1), _conv(inputs, 1)),
            ]
        )

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([branch(maps) for branch in self.branches], dim=1)


def _encoder(dropout: float) -> nn.Module:
    pool, noise = nn.MaxPool3d(2, ceil_mode=True), GaussianDropout(dropout)
    return nn.Sequential(_conv(1), pool, noise, _conv(10), pool, noise, Inception(10), pool)


class PlainClassifier(nn.Module):
    def __init__(self, grid: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.encoder = _encoder(dropout)
        features = 40 * math.prod(math.ceil(side / 8) for side in grid)
        self.head = nn.Sequential(nn.Linear(features, 2), nn.SELU())

    def forward(self, scans: Tensor) -> Tensor:
        return self.head(self.encoder(scans).movedim(1, -1).flatten(1))


class PlainAutoencoder(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.encoder = _encoder(dropout)
        up, noise = nn.Upsample(scale_factor=2), GaussianDropout(dropout)
        self.decoder = nn.ModuleList(
            [
                nn.Sequential(Inception(40), noise, up, _conv(40)),
                nn.Sequential(noise, up, _conv(10)),
                nn.Sequential(up, nn.Conv3d(10, 1, 3, padding=1)),
            ]
        )

    def forward(self, scans: Tensor) -> Tensor:
        """Return logits. Where pooling rounded an odd side up, the decoder crops it again."""
        maps = self.encoder(scans)
        for stage, shrunk in zip(self.decoder, (4, 2, 1), strict=True):
            depth, height, width = (math.ceil(side / shrunk) for side in scans.shape[2:])
            maps = stage(maps)[:, :, :depth, :height, :width]
        return maps
