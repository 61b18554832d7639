"""What an architecture has to provide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn


def _flatten(code: Tensor) -> Tensor:
    return code.movedim(1, -1).flatten(1)


@dataclass(frozen=True, kw_only=True)
class Architecture:
    encoder: Callable[[float], nn.Module]
    """Gaussian dropout ratio → the convolutions, which pretraining and transfer hand on."""
    features: Callable[[Sequence[int]], int]
    """Grid → how many values `summarise` makes of one scan."""
    head: Callable[[int, int], nn.Sequential]
    """Features, classes → the dense layers."""
    summarise: Callable[[Tensor], Tensor] = _flatten
    """The encoder's maps → scans × features."""
    decoder: Callable[[float], nn.Module] | None = None
    """Gaussian dropout ratio → a module from the code and the wanted grid to the image's logits."""
    solve: Callable[[nn.Module, Iterable[Tensor], int], float] | None = None
    """Autoencoder, batches, their number of scans → its loss, where it is fitted in closed form.

    Such an encoder begins with `tissues`, gives its decoder a `code`, and learns nothing later.
    """
    pace: float = 1.0
    """The share of the set learning rate that its classifier learns at."""
