"""Convolution, max-pooling and ReLU in one pass. The full-size maps exist a few values at a time.

Maps are scans × depth × height × width × channels. A task is one pooled plane of one scan.
"""

import numpy as np
from numpy import ndarray

from neurocae.kernels.runtime import HAS_AVX512, aligned_zeros, kernel, subroutine
from neurocae.kernels.simd import (
    Lanes,
    add_outer,
    at,
    copies,
    every_other,
    filled,
    load,
    multiply_add,
    store,
    store_bytes,
    store_tile,
    where_greater,
)

# The sums of RUN voxels of a row, in GROUP output channels, fill most of the CPU's registers.
RUN, GROUP = (32, 10) if HAS_AVX512 else (16, 5)
POOLED_RUN = RUN // 2
INACTIVE = 8
"""The argmax where ReLU gives zero. Elsewhere it is the corner of the 2³ cell, 4z + 2y + x."""


def forward(
    maps: ndarray,
    kernels: ndarray,
    bias: ndarray,
    pooled: ndarray,
    argmax: ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill `pooled` and `argmax`, which has its channels before its width, for some tasks.

    `kernels` is groups × 3 × 3 × input channels × 3 × GROUP.
    """
    _, _, height, width, channels = maps.shape
    padded = -(-width // RUN) * RUN
    planes = aligned_zeros(4, height + 2, channels, padded + POOLED_RUN)
    beyond = np.where(np.arange(padded) < width, 0, -np.inf).astype(np.float32)
    sums, best = aligned_zeros(4, GROUP, RUN), aligned_zeros(POOLED_RUN)
    _forward(maps, kernels, bias, pooled, argmax, planes, beyond, sums, best, start, stop)


@kernel
def _forward(
    maps: ndarray,
    kernels: ndarray,
    bias: ndarray,
    pooled: ndarray,
    argmax: ndarray,
    planes: ndarray,
    beyond: ndarray,
    sums: ndarray,
    best: ndarray,
    start: int,
    stop: int,
) -> None:
    _, depth, height, width, _ = maps.shape
    _, pooled_depth, pooled_height, pooled_width, outputs = pooled.shape
    value = at(best, (0,))
    for task in range(start, stop):
        scan, z = task // pooled_depth, task % pooled_depth
        # `planes` is a ring: two of the four that a task reads are left from the task before.
        for plane in range(2 * z + (1 if z and task > start else -1), 2 * z + 3):
            _copy_plane(maps, scan, plane, planes)
        for y in range(pooled_height):
            for x in range(0, width, RUN):
                for group in range(kernels.shape[0]):
                    for row in range(4):
                        voxel = 2 * z + row // 2, 2 * y + row % 2, x
                        tile = copies(filled(-np.inf, RUN), GROUP)
                        if voxel[0] < depth and voxel[1] < height:
                            tile = _convolve(planes, voxel, kernels, group, beyond)
                        store_tile(at(sums, (row,)), tile)
                    for output in range(group * GROUP, min(outputs, (group + 1) * GROUP)):
                        maximum, best_index = _pool(sums, output - group * GROUP, bias[output])
                        store_bytes(at(argmax, (scan, z, y, output, x // 2)), best_index)
                        store(value, 0, maximum)
                        target = at(pooled, (scan, z, y, x // 2, output))
                        for position in range(min(POOLED_RUN, pooled_width - x // 2)):
                            target[position * outputs] = value[position]


@subroutine
def _convolve(
    planes: ndarray, voxel: tuple[int, int, int], kernels: ndarray, group: int, beyond: ndarray
) -> tuple[Lanes, ...]:
    """Convolve RUN voxels from this one on. Beyond the row's end is -∞, which is never pooled."""
    z, y, x = voxel
    _, _, channels, row_length = planes.shape
    tile = copies(load(at(beyond, (x,)), 0, RUN), GROUP)
    for tap in range(3):
        values, factors = at(planes, ((z + tap) & 3, y, 0, x)), at(kernels, (group, tap))
        for line in range(3 * channels):
            for shift in range(3):
                run = load(values, line * row_length + shift, RUN)
                tile = add_outer(tile, factors, (3 * line + shift) * GROUP, run)
    return tile


@subroutine
def _copy_plane(maps: ndarray, scan: int, z: int, planes: ndarray) -> None:
    """Copy a plane into the ring, each channel's row on its own, inside a border of zeros."""
    _, depth, height, width, channels = maps.shape
    for y in range(height):
        for channel in range(channels):
            target = at(planes, ((z + 1) & 3, y + 1, channel, 1))
            if 0 <= z < depth:
                source = at(maps, (scan, z, y, 0, channel))
                for x in range(width):
                    target[x] = source[x * channels]
            else:
                for x in range(width):
                    target[x] = 0


@subroutine
def _pool(sums: ndarray, output: int, bias: float) -> tuple[Lanes, Lanes]:
    """Return the maxima and their argmax. Ties go to the first, as in torch.

    Starting from -bias applies the ReLU.
    """
    maximum, best_index = filled(-bias, POOLED_RUN), filled(INACTIVE, POOLED_RUN)
    for row in range(4):
        run = load(at(sums, (row, output)), 0, RUN)
        even, odd = every_other(run, 0), every_other(run, 1)
        best_index = where_greater(even, maximum, filled(2 * row, POOLED_RUN), best_index)
        maximum = where_greater(even, maximum, even, maximum)
        best_index = where_greater(odd, maximum, filled(2 * row + 1, POOLED_RUN), best_index)
        maximum = where_greater(odd, maximum, odd, maximum)
    return multiply_add(maximum, bias, filled(1, POOLED_RUN)), best_index
