"""Copies that reorder voxels faster than torch's: unpacking stored scans, and pixel shuffling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from neurocae.kernels.runtime import (
    aligned_empty,
    can_use_kernels,
    channels_last,
    kernel,
    parallel_for,
    to_tensor,
)
from neurocae.kernels.simd import at


def unpack(volumes: Sequence[Tensor], step: float) -> Tensor:
    """Stack integer volumes in NIfTI's axis order as floats in torch's, multiplied by `step`."""
    if not volumes[0].is_cpu:
        return torch.stack([volume.permute(2, 1, 0) for volume in volumes]).contiguous() * step
    result = aligned_empty(len(volumes), *reversed(volumes[0].shape))

    def fill(start: int, stop: int) -> None:
        plane = aligned_empty(result.shape[3], result.shape[1])
        for index in range(start, stop):
            _reverse_axes(volumes[index].numpy(), np.float32(step), plane, result[index])

    parallel_for(fill, len(volumes))
    return torch.from_numpy(result)


@kernel
def _reverse_axes(levels: np.ndarray, step: float, plane: np.ndarray, result: np.ndarray) -> None:
    """Convert a plane at a time along its rows, and then transpose it in the cache."""
    depth, height, width = result.shape
    buffer = at(plane, (0,))
    for y in range(height):
        for x in range(width):
            source = at(levels, (x, y))
            for z in range(depth):
                buffer[x * depth + z] = source[z] * step
        for z in range(depth):
            target = at(result, (z, y))
            for x in range(width):
                target[x] = buffer[x * depth + z]


def interleave(phases: Tensor, grid: Sequence[int]) -> Tensor:
    """Interleave eight maps into one on a grid twice as fine: a 3D pixel shuffle, cropped.

    The channels are 2 × 2 × 2 × outputs, and `grid` is cut out from voxel (1, 1, 1) on. Torch's
    permuted copy moves a voxel's few channels at a time, and its crop makes a second pass.
    """
    scans, _, *sides = phases.shape
    fits = all(wanted < 2 * side for wanted, side in zip(grid, sides, strict=True))
    if fits and can_use_kernels(phases):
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
        large = aligned_empty(len(small), *grid, small.shape[-1] // 8)
        context.shape = small.shape
        _copy(small, large, backward_pass=False)
        return to_tensor(large)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        small = torch.zeros(context.shape).numpy()
        _copy(small, channels_last(gradient), backward_pass=True)
        return to_tensor(small), None


def _copy(small: ndarray, large: ndarray, *, backward_pass: bool) -> None:
    scans, depth, _, width, outputs = large.shape
    cells, corners = np.divmod(np.arange(1, width + 1)[:, None], 2)
    positions = ((8 * cells + corners) * outputs + np.arange(outputs)).ravel()
    parallel_for(partial(_copy_rows, small, large, positions, backward_pass), scans * depth)


@kernel
def _copy_rows(
    small: ndarray, large: ndarray, positions: ndarray, backward_pass: bool, start: int, stop: int
) -> None:
    _, depth, height, _, outputs = large.shape
    position = at(positions, (0,))
    for task in range(start, stop):
        scan, z = task // depth, task % depth
        for y in range(height):
            phase = 4 * ((z + 1) % 2) + 2 * ((y + 1) % 2)
            cells = at(small, (scan, (z + 1) // 2, (y + 1) // 2, 0, phase * outputs))
            row = at(large, (scan, z, y))
            if backward_pass:
                for index in range(len(positions)):
                    cells[position[index]] = row[index]
            else:
                for index in range(len(positions)):
                    row[index] = cells[position[index]]
