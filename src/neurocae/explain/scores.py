"""The number that a map explains."""

from collections.abc import Callable

from torch import Tensor

Score = Callable[[Tensor], Tensor]
"""Scans × 1 × grid → a number for each scan, which does not depend on the other scans."""


def margin(logits: Tensor, target: int) -> Tensor:
    """The class's lead over the mean of the others: what moves all logits alike decides nothing."""
    others = (logits.sum(dim=1) - logits[:, target]) / (logits.shape[1] - 1)
    return logits[:, target] - others
