"""The gradients of convolution, max-pooling and ReLU, from the pooling's argmax alone.

At most one voxel in eight has a gradient. With the channels last, its 3³ window is nine rows of
3 × channels values, and each row is taken as one vector. What a vector holds beyond its row is
dropped, or multiplied by zero. A task is one pooled plane of one scan, as in the forward pass.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy import ndarray

from neurocae.kernels.conv_pool_forward import INACTIVE
from neurocae.kernels.runtime import aligned_zeros, kernel, subroutine
from neurocae.kernels.simd import add_rows, add_to_rows, at, load_tile, store_tile


def vector_width(channels: int) -> int:
    """The power of two that holds one row of a window."""
    return 1 << (3 * channels - 1).bit_length()


def kernel_gradients(
    maps: ndarray, gradient: ndarray, argmax: ndarray, sums: ndarray, start: int, stop: int
) -> None:
    """Add each task's weight gradients to `sums`.

    It is tasks × outputs × 10 × vector: the nine rows of a window, then the bias.
    """
    _gather_kernel(sums.shape[-1])(maps, gradient, argmax, sums, *_workspace(maps), start, stop)


def map_gradients(
    maps: ndarray,
    gradient: ndarray,
    argmax: ndarray,
    kernels: ndarray,
    tasks: ndarray,
    start: int,
    stop: int,
) -> None:
    """Add the input's gradient to `maps`.

    `kernels` is outputs × 9 × vector. Neighbouring tasks write to the same planes.
    """
    scatter = _scatter_kernel(kernels.shape[-1])
    scatter(maps, gradient, argmax, kernels, *_workspace(maps), tasks[start:stop])


def _workspace(maps: ndarray) -> tuple[ndarray, tuple[int, ...], ndarray, ndarray, ndarray]:
    """Allocate one thread's buffers.

    They are four padded planes, the offsets in them of a window's rows and of a pooling cell's
    corners, and the two lists that `_list_maxima` fills.
    """
    _, _, height, width, channels = maps.shape
    planes = aligned_zeros(4, height + 3, (width + 2) * channels + vector_width(channels))
    plane, row = planes[0].size, planes.shape[2]
    rows = tuple(z * plane + y * row for z, y in np.ndindex(3, 3))
    corners = [z * plane + y * row + x * channels for z, y, x in np.ndindex(2, 2, 2)]
    return planes, rows, np.array([*corners, 0]), np.empty(width, np.int64), aligned_zeros(width)


@subroutine
def _list_maxima(
    gradient: ndarray,
    argmax: ndarray,
    row: tuple[int, int, int, int],
    channels: int,
    corners: ndarray,
    positions: ndarray,
    factors: ndarray,
    step: int,
) -> int:
    """List where the windows of one output row begin, and their gradients; return the count."""
    scan, z, y, output = row
    _, _, _, width, outputs = gradient.shape
    values, best_index = at(gradient, (scan, z, y, 0, output)), at(argmax, row)
    corner, position, factor = at(corners, (0,)), at(positions, (0,)), at(factors, (0,))
    count = 0
    for first in range(step):
        for x in range(first, width, step):
            chosen = best_index[x]
            position[count], factor[count] = 2 * x * channels + corner[chosen], values[x * outputs]
            count += chosen != INACTIVE  # Without a branch, which could not be predicted.
    return count


@cache
def _gather_kernel(vector: int) -> Callable[..., None]:
    @kernel
    def gather(
        maps: ndarray,
        gradient: ndarray,
        argmax: ndarray,
        sums: ndarray,
        planes: ndarray,
        rows: tuple[int, ...],
        corners: ndarray,
        positions: ndarray,
        factors: ndarray,
        start: int,
        stop: int,
    ) -> None:
        _, depth, height, width, channels = maps.shape
        _, pooled_depth, pooled_height, _, outputs = gradient.shape
        position, factor = at(positions, (0,)), at(factors, (0,))
        for task in range(start, stop):
            scan, z = task // pooled_depth, task % pooled_depth
            for plane in range(4):
                inside = 0 <= 2 * z + plane - 1 < depth
                for y in range(height):
                    source = at(maps, (scan, 2 * z + plane - 1, y))
                    target = at(planes, (plane, y + 1, channels))
                    for x in range(width * channels):
                        target[x] = source[x] if inside else np.float32(0)
            for y in range(pooled_height):
                values = at(planes, (0, 2 * y))
                for output in range(outputs):
                    count = _list_maxima(
                        gradient,
                        argmax,
                        (scan, z, y, output),
                        channels,
                        corners,
                        positions,
                        factors,
                        1,
                    )
                    totals, bias = at(sums, (task, output)), np.float32(0)
                    tile = load_tile(totals, vector, 9)
                    for item in range(count):
                        tile = add_rows(tile, factor[item], values, position[item], rows)
                        bias += factor[item]
                    store_tile(totals, tile)
                    totals[9 * vector] += bias

    return gather


@cache
def _scatter_kernel(vector: int) -> Callable[..., None]:
    @kernel
    def scatter(
        maps: ndarray,
        gradient: ndarray,
        argmax: ndarray,
        kernels: ndarray,
        planes: ndarray,
        rows: tuple[int, ...],
        corners: ndarray,
        positions: ndarray,
        factors: ndarray,
        tasks: ndarray,
    ) -> None:
        _, depth, height, width, channels = maps.shape
        _, pooled_depth, pooled_height, _, outputs = gradient.shape
        position, factor = at(positions, (0,)), at(factors, (0,))
        for task in tasks:
            scan, z = task // pooled_depth, task % pooled_depth
            values = at(planes, (0,))
            for index in range(planes.size):
                values[index] = 0
            for y in range(pooled_height):
                values = at(planes, (0, 2 * y))
                for output in range(outputs):
                    # In steps, since a load that overlaps the last store has to wait for it.
                    count = _list_maxima(
                        gradient,
                        argmax,
                        (scan, z, y, output),
                        channels,
                        corners,
                        positions,
                        factors,
                        3,
                    )
                    tile = load_tile(at(kernels, (output,)), vector, 9)
                    for item in range(count):
                        add_to_rows(values, position[item], rows, factor[item], tile)
            for plane in range(4):
                if 0 <= 2 * z + plane - 1 < depth:
                    for y in range(height):
                        source = at(planes, (plane, y + 1, channels))
                        target = at(maps, (scan, 2 * z + plane - 1, y))
                        for x in range(width * channels):
                            target[x] += source[x]

    return scatter
