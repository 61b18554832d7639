"""Sigmoids of a scan, averaged over blocks, without ever storing them at full size."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from neurocae.kernels.runtime import (
    aligned_empty,
    aligned_zeros,
    kernel,
    parallel_for,
    subroutine,
    to_tensor,
)
from neurocae.kernels.simd import at

_ONE, _LIMIT, _ROOT = np.float32(1), np.float32(16), np.float32(1 / 32)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def mean_sigmoids(scans: Tensor, slopes: Tensor, offsets: Tensor, block: Sequence[int]) -> Tensor:
    """Average sigmoid(slope × scan + offset) over blocks, without a gradient.

    Each column of `slopes` and `offsets` gives one map.
    """
    voxels = scans[:, 0].detach().contiguous().numpy()
    count = len(voxels)
    blocks = [math.ceil(side / size) for side, size in zip(voxels.shape[1:], block, strict=True)]
    maps = aligned_empty(count, *blocks, slopes.shape[1])
    lines = np.ascontiguousarray(np.stack([slopes.numpy(), offsets.numpy()], axis=-1))

    def fill(start: int, stop: int) -> None:
        sums = aligned_zeros(*voxels.shape[2:])
        _fill_planes(voxels, lines, tuple(block), start, stop, sums, maps)

    parallel_for(fill, count * blocks[0])
    return to_tensor(maps)


@subroutine
def _sigmoid(value: np.float32) -> np.float32:
    """Approximate to 10⁻⁶. The exponential is a 32nd power, as `exp` would not vectorise."""
    small = min(max(-value, -_LIMIT), _LIMIT) * _ROOT
    a, b, c, d, e, f, g = _TAYLOR
    power = (((((a * small + b) * small + c) * small + d) * small + e) * small + f) * small + g
    for _ in range(5):
        power *= power
    return _ONE / (_ONE + power)


@kernel
def _fill_planes(
    voxels: np.ndarray,
    lines: np.ndarray,
    block: tuple[int, int, int],
    start: int,
    stop: int,
    sums: np.ndarray,
    maps: np.ndarray,
) -> None:
    _, depth, height, width = voxels.shape
    total = at(sums, (0,))
    for plane in range(start, stop):
        scan, i = divmod(plane, maps.shape[1])
        xs = range(i * block[0], min((i + 1) * block[0], depth))
        for line in range(maps.shape[4]):
            slope, offset = lines[scan, line, 0], lines[scan, line, 1]
            sums[:] = 0
            for x in xs:
                # As one run: a good part of each short row would be left over from the vectors.
                source = at(voxels, (scan, x))
                for index in range(height * width):
                    total[index] += _sigmoid(slope * source[index] + offset)
            for j in range(maps.shape[2]):
                first, last = j * block[1], min((j + 1) * block[1], height)
                row = at(sums, (first,))
                for y in range(1, last - first):
                    for z in range(width):
                        row[z] += row[y * width + z]
                for k in range(maps.shape[3]):
                    zs, block_sum = (
                        range(k * block[2], min((k + 1) * block[2], width)),
                        np.float32(0),
                    )
                    for z in zs:
                        block_sum += row[z]
                    count = np.float32(len(xs) * (last - first) * len(zs))
                    maps[scan, i, j, k, line] = block_sum / count
