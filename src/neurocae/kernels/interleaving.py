"""From eight maps on a small grid to one on a grid twice as fine.

Torch's permuted copy moves a voxel's few channels at a time, and its crop makes a second pass.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from neurocae.kernels.arrays import as_maps, channels_last, empty, suits_kernels
from neurocae.kernels.compiling import kernel
from neurocae.kernels.lanes import at
from neurocae.kernels.threads import spread


def interleave(phases: Tensor, grid: Sequence[int]) -> Tensor:
    """The channels are 2 × 2 × 2 × outputs. `grid` is cut out from voxel (1, 1, 1) on."""
    scans, _, *sides = phases.shape
    fits = all(wanted < 2 * side for wanted, side in zip(grid, sides, strict=True))
    if fits and suits_kernels(phases):
        return _Interleave.apply(phases, grid)
    large = (
        phases.movedim(1, -1)
        .unflatten(-1, (2, 2, 2, -1))
        .permute(0, 1, 4, 2, 5, 3, 6, 7)
        .reshape(scans, *(2 * side for side in sides), -1)
    )
    return large[:, 1 : grid[0] + 1, 1 : grid[1] + 1, 1 : grid[2] + 1].movedim(-1, 1)


class _Interleave(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, phases: Tensor, grid: Sequence[int]) -> Tensor:
        small = channels_last(phases)
        large = empty(len(small), *grid, small.shape[-1] // 8)
        context.shape = small.shape
        _copy(small, large, back=False)
        return as_maps(large)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        small = torch.zeros(context.shape).numpy()
        _copy(small, channels_last(gradient), back=True)
        return as_maps(small), None


def _copy(small: ndarray, large: ndarray, *, back: bool) -> None:
    scans, depth, _, width, outputs = large.shape
    cells, corners = np.divmod(np.arange(1, width + 1)[:, None], 2)
    places = ((8 * cells + corners) * outputs + np.arange(outputs)).ravel()
    spread(partial(_copy_rows, small, large, places, back), scans * depth)


@kernel
def _copy_rows(
    small: ndarray, large: ndarray, places: ndarray, back: bool, start: int, stop: int
) -> None:
    _, depth, height, _, outputs = large.shape
    place = at(places, (0,))
    for task in range(start, stop):
        scan, z = task // depth, task % depth
        for y in range(height):
            phase = 4 * ((z + 1) % 2) + 2 * ((y + 1) % 2)
            cells = at(small, (scan, (z + 1) // 2, (y + 1) // 2, 0, phase * outputs))
            row = at(large, (scan, z, y))
            if back:
                for index in range(len(places)):
                    cells[place[index]] = row[index]
            else:
                for index in range(len(places)):
                    row[index] = cells[place[index]]
