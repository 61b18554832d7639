"""The number that a map explains, and how many images are scored at once."""

from collections.abc import Callable

from torch import Tensor

type Score = Callable[[Tensor], Tensor]
"""Scans × 1 × grid → a number for each scan, which does not depend on the other scans."""

_BATCH_VOXELS = 2**22


def batch_size(scan: Tensor) -> int:
    """For altered copies of a scan. On the CPU, a lone image takes a much slower convolution."""
    return min(32, max(2, _BATCH_VOXELS // scan.numel()))


def margin(logits: Tensor, target: int) -> Tensor:
    """The class's lead over the mean of the others: what moves all logits alike decides nothing."""
    return logits[:, target] - mean_of_others(logits.T, target)


def mean_of_others(by_class: Tensor, target: int) -> Tensor:
    return by_class[[number for number in range(len(by_class)) if number != target]].mean(dim=0)
