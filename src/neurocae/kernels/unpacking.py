"""From whole numbers in a NIfTI file's order of axes to a batch of floats in torch's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from neurocae.kernels.arrays import empty
from neurocae.kernels.compiling import kernel
from neurocae.kernels.lanes import at
from neurocae.kernels.threads import spread


def unpack(volumes: Sequence[Tensor], step: float) -> Tensor:
    """Stack volumes of one shape, each with its axes reversed and multiplied by `step`."""
    if not volumes[0].is_cpu:
        return torch.stack([volume.permute(2, 1, 0) for volume in volumes]).contiguous() * step
    result = empty(len(volumes), *reversed(volumes[0].shape))

    def fill(start: int, stop: int) -> None:
        plane = empty(result.shape[3], result.shape[1])
        for index in range(start, stop):
            _reverse_axes(volumes[index].numpy(), np.float32(step), plane, result[index])

    spread(fill, len(volumes))
    return torch.from_numpy(result)


@kernel
def _reverse_axes(levels: np.ndarray, step: float, plane: np.ndarray, result: np.ndarray) -> None:
    """A plane at a time: it is read and converted along its rows, and then turned in the cache."""
    depth, height, width = result.shape
    held = at(plane, (0,))
    for y in range(height):
        for x in range(width):
            source = at(levels, (x, y))
            for z in range(depth):
                held[x * depth + z] = source[z] * step
        for z in range(depth):
            target = at(result, (z, y))
            for x in range(width):
                target[x] = held[x * depth + z]
