"""Between torch's tensors and the arrays that kernels work on."""

import math

import numpy as np
import torch
from torch import Tensor

_CACHE_LINE = 64


def suits_kernels(*tensors: Tensor) -> bool:
    return all(one.is_cpu and one.dtype == torch.float32 and one.numel() for one in tensors)


def channels_last(maps: Tensor) -> np.ndarray:
    """Scans × grid × channels in C order. It is no copy where the maps already lie so."""
    return maps.detach().movedim(1, -1).contiguous().numpy()


def as_maps(values: np.ndarray) -> Tensor:
    return torch.from_numpy(values).movedim(-1, 1).detach()  # No view, so it may change in place.


def empty(*shape: int) -> np.ndarray:
    """It begins on a cache line, as a vector that straddles two takes twice as long to load."""
    size = 4 * math.prod(shape)
    room = np.empty(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(np.float32).reshape(shape)


def scratch(*shape: int) -> np.ndarray:
    """Zeros, laid out as by `empty`."""
    values = empty(*shape)
    values.fill(0)
    return values
