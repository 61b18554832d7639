"""What an architecture has to provide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import nn


@dataclass(frozen=True)
class Architecture:
    encoder: Callable[[float], nn.Module]
    """Dropout ratio → the convolutions, which pretraining and transfer hand on."""
    decoder: Callable[[float], nn.Module]
    """Dropout ratio → a module from the code and the wanted grid to the image's logits."""
    features: Callable[[Sequence[int]], int]
    """Grid → how many values the encoder makes of one scan."""
    head: Callable[[int, int], nn.Sequential]
    """Features, classes → the dense layers. The first is the one that reads the features."""
