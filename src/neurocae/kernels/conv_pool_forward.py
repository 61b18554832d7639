"""Convolution, max-pooling and ReLU in one pass. The full-size maps exist a few values at a time.

Maps are scans × depth × height × width × channels. A task is one pooled plane of one scan.
"""

import numpy as np
from numpy import ndarray

from neurocae.kernels.arrays import scratch
from neurocae.kernels.compiling import HAS_AVX512, kernel, subroutine
from neurocae.kernels.lanes import (
    Lanes,
    at,
    every_other,
    filled,
    load,
    multiply_add,
    store,
    store_bytes,
    where_greater,
)
from neurocae.kernels.tiles import add_outer, copies, store_tile

# The sums of RUN voxels of a row, in GROUP output channels, fill most of the CPU's registers.
RUN, GROUP = (32, 10) if HAS_AVX512 else (16, 5)
POOLED_RUN = RUN // 2
SILENT = 8
"""A winner is the corner of its 2³ cell, 4z + 2y + x; or this, where ReLU lets nothing through."""


def forward(
    maps: ndarray,
    kernels: ndarray,
    bias: ndarray,
    pooled: ndarray,
    winners: ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill `pooled` and `winners`, which has its channels before its width, for some tasks.

    `kernels` is groups × 3 × 3 × input channels × 3 × GROUP.
    """
    _, _, height, width, channels = maps.shape
    padded = -(-width // RUN) * RUN
    planes = scratch(4, height + 2, channels, padded + POOLED_RUN)
    beyond = np.where(np.arange(padded) < width, 0, -np.inf).astype(np.float32)
    sums, best = scratch(4, GROUP, RUN), scratch(POOLED_RUN)
    _forward(maps, kernels, bias, pooled, winners, planes, beyond, sums, best, start, stop)


@kernel
def _forward(
    maps: ndarray,
    kernels: ndarray,
    bias: ndarray,
    pooled: ndarray,
    winners: ndarray,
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
            _lay_out(maps, scan, plane, planes)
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
                        most, winner = _pool(sums, output - group * GROUP, bias[output])
                        store_bytes(at(winners, (scan, z, y, output, x // 2)), winner)
                        store(value, 0, most)
                        target = at(pooled, (scan, z, y, x // 2, output))
                        for place in range(min(POOLED_RUN, pooled_width - x // 2)):
                            target[place * outputs] = value[place]


@subroutine
def _convolve(
    planes: ndarray, voxel: tuple[int, int, int], kernels: ndarray, group: int, beyond: ndarray
) -> tuple[Lanes, ...]:
    """The run that begins at this voxel. Beyond the row's end it is -∞, which wins no pooling."""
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
def _lay_out(maps: ndarray, scan: int, z: int, planes: ndarray) -> None:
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
    """As in torch, the first of equal values wins. To start from -bias is the ReLU."""
    most, winner = filled(-bias, POOLED_RUN), filled(SILENT, POOLED_RUN)
    for row in range(4):
        run = load(at(sums, (row, output)), 0, RUN)
        even, odd = every_other(run, 0), every_other(run, 1)
        winner = where_greater(even, most, filled(2 * row, POOLED_RUN), winner)
        most = where_greater(even, most, even, most)
        winner = where_greater(odd, most, filled(2 * row + 1, POOLED_RUN), winner)
        most = where_greater(odd, most, odd, most)
    return multiply_add(most, bias, filled(1, POOLED_RUN)), winner
