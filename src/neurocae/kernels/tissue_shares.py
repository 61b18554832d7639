"""Sigmoids of a scan, averaged over blocks, without ever storing them at full size."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from neurocae.kernels.arrays import as_maps, empty, scratch
from neurocae.kernels.compiling import kernel, subroutine
from neurocae.kernels.threads import spread

_ONE, _LIMIT, _ROOT = np.float32(1), np.float32(16), np.float32(1 / 32)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))


def mean_sigmoids(scans: Tensor, slopes: Tensor, offsets: Tensor, block: Sequence[int]) -> Tensor:
    """A map of sigmoid(slope × scan + offset) for each column of both. It has no gradient."""
    voxels = scans[:, 0].detach().contiguous().numpy()
    count = len(voxels)
    blocks = [math.ceil(side / size) for side, size in zip(voxels.shape[1:], block, strict=True)]
    maps = empty(count, *blocks, slopes.shape[1])
    lines = np.ascontiguousarray(np.stack([slopes.numpy(), offsets.numpy()], axis=-1))

    def fill(start: int, stop: int) -> None:
        sums = scratch(voxels.shape[-1])
        _fill_planes(voxels, lines, tuple(block), start, stop, sums, maps)

    spread(fill, count * blocks[0])
    return as_maps(maps)


@subroutine
def _sigmoid(value: np.float32) -> np.float32:
    """Right to 10⁻⁶. The exponential is a 32nd power, as a call of `exp` would not vectorise."""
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
    for plane in range(start, stop):
        scan, i = divmod(plane, maps.shape[1])
        xs = range(i * block[0], min((i + 1) * block[0], depth))
        for j in range(maps.shape[2]):
            ys = range(j * block[1], min((j + 1) * block[1], height))
            for line in range(maps.shape[4]):
                slope, offset = lines[scan, line, 0], lines[scan, line, 1]
                sums[:] = 0
                for x in xs:
                    for y in ys:
                        row = voxels[scan, x, y]
                        for z in range(width):
                            sums[z] += _sigmoid(slope * row[z] + offset)
                for k in range(maps.shape[3]):
                    zs, total = range(k * block[2], min((k + 1) * block[2], width)), np.float32(0)
                    for z in zs:
                        total += sums[z]
                    maps[scan, i, j, k, line] = total / np.float32(len(xs) * len(ys) * len(zs))
