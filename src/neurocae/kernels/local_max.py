"""The maximum of each 3³ neighbourhood. Torch's takes channels one at a time if they are few."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from neurocae.kernels.runtime import (
    aligned_empty,
    can_use_kernels,
    channels_last,
    kernel,
    parallel_for,
    to_tensor,
)
from neurocae.kernels.simd import at, filled, load, store, store_bytes, where_greater

_RUN = 32


def local_max(maps: Tensor) -> Tensor:
    """Max-pool with a 3³ window, stride 1 and padding 1."""
    if can_use_kernels(maps):
        return _LocalMax.apply(maps)
    return functional.max_pool3d(maps, 3, stride=1, padding=1)


class _LocalMax(torch.autograd.Function):
    """With the channels last, a row of voxels is one run of values, whatever their number."""

    @staticmethod
    def forward(context: Any, maps: Tensor) -> Tensor:
        scans, channels, depth, height, width = maps.shape
        row = width * channels
        padded_row = row + -row % _RUN
        bordered = aligned_empty(scans, depth + 2, height + 2, padded_row + 2 * channels)
        bordered.fill(-np.inf)
        _inside(bordered, channels, row)[:] = channels_last(maps).reshape(scans, depth, height, row)
        context.shape = bordered.shape
        context.offsets = np.ravel_multi_index(
            np.mgrid[:3, :3, : 3 * channels : channels], bordered.shape[1:]
        ).ravel()
        result = aligned_empty(scans, depth, height, width, channels)
        argmax = np.empty((scans, depth, height, padded_row), np.uint8)
        work = partial(_forward, bordered, context.offsets, result, argmax)
        parallel_for(lambda *run: work(aligned_empty(padded_row), *run), scans * depth)
        context.save_for_backward(torch.from_numpy(argmax))
        return to_tensor(result)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        upstream, bordered = channels_last(gradient), torch.zeros(context.shape).numpy()
        argmax = context.saved_tensors[0].numpy()
        parallel_for(partial(_backward, upstream, argmax, context.offsets, bordered), len(upstream))
        *_, width, channels = upstream.shape
        return to_tensor(_inside(bordered, channels, width * channels).reshape(upstream.shape))


def _inside(bordered: ndarray, channels: int, row: int) -> ndarray:
    return bordered[:, 1:-1, 1:-1, channels : channels + row]


@kernel
def _forward(
    bordered: ndarray,
    offsets: ndarray,
    result: ndarray,
    argmax: ndarray,
    row: ndarray,
    start: int,
    stop: int,
) -> None:
    _, depth, height, width, channels = result.shape
    offset, best = at(offsets, (0,)), at(row, (0,))
    for task in range(start, stop):
        scan, z = task // depth, task % depth
        for y in range(height):
            corner, target = at(bordered, (scan, z, y)), at(result, (scan, z, y))
            for x in range(0, width * channels, _RUN):
                maximum, best_index = filled(-np.inf, _RUN), filled(0, _RUN)
                for neighbour in range(27):
                    run = load(corner, x + offset[neighbour], _RUN)
                    best_index = where_greater(run, maximum, filled(neighbour, _RUN), best_index)
                    maximum = where_greater(run, maximum, run, maximum)
                store(best, x, maximum)
                store_bytes(at(argmax, (scan, z, y, x)), best_index)
            for x in range(width * channels):
                target[x] = best[x]


@kernel
def _backward(
    gradient: ndarray, argmax: ndarray, offsets: ndarray, bordered: ndarray, start: int, stop: int
) -> None:
    _, depth, height, width, channels = gradient.shape
    offset = at(offsets, (0,))
    for scan in range(start, stop):
        for z in range(depth):
            for y in range(height):
                row = scan, z, y
                source, best_index, target = at(gradient, row), at(argmax, row), at(bordered, row)
                for x in range(width * channels):
                    target[x + offset[best_index[x]]] += source[x]
