"""Two layers without parameters, whose statistics come from training scans alone.

Registered brains are nearly all alike. What they share dwarfs what tells them apart, and a network
given the raw images spends most of its epochs on getting past it.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


def moments(batches: Iterable[Tensor]) -> tuple[Tensor, Tensor]:
    """Compute the mean and variance over the first axis, one batch in memory at a time."""
    count, total, squares = 0, torch.zeros(()), torch.zeros(())
    for batch in batches:
        count += len(batch)
        total = total + batch.sum(0, dtype=torch.float64)
        squares = squares + batch.square().sum(0, dtype=torch.float64)
    mean = total / count
    return mean.float(), (squares / count - mean.square()).clamp(min=0).float()


class MeanImage(nn.Module):
    """Subtracts the mean scan, and divides by the voxels' pooled standard deviation."""

    mean: Tensor
    deviation: Tensor
    """The standard deviation. Weights files store it under this name."""

    def __init__(self, grid: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(*grid))
        self.register_buffer("deviation", torch.ones(()))

    def measure(self, batches: Iterable[Tensor]) -> None:
        self.mean, variance = moments(batch.squeeze(1) for batch in batches)
        self.deviation = variance.mean().sqrt().clamp(min=1e-3)

    def forward(self, scans: Tensor) -> Tensor:
        return (scans - self.mean).div_(self.deviation)


class FeatureScaler(nn.Module):
    """Standardises each feature: by the batch in training, afterwards by what `measure` saw."""

    mean: Tensor
    variance: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("variance", torch.ones(features))

    def measure(self, batches: Iterable[Tensor]) -> None:
        self.mean, self.variance = moments(batches)

    def forward(self, features: Tensor) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.training:
            mean = features.mean(0)
            # Several times faster than `var` along the first axis.
            variance = (features - mean).square().sum(0) / (len(features) - 1)
        # The floor keeps features that hardly vary, such as those of air, from being blown up.
        floor = 0.01 * variance.mean().detach() + 1e-12
        return (features - mean) * (variance + floor).rsqrt()
