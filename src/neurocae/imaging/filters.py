"""Separable filters on float32 volumes, several times faster than scipy's. Outside is zero."""

import numpy as np

from neurocae.support.jit import compiled


def gaussian(volumes: np.ndarray, sigma: float) -> np.ndarray:
    """Along the last three axes; `sigma` is in voxels."""
    reach = int(3 * sigma + 0.5)
    return _filtered(volumes, np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2))


def box(volumes: np.ndarray, side: int) -> np.ndarray:
    """The mean of a cube with an odd `side` around each voxel."""
    return _filtered(volumes, np.ones(side))


def _filtered(volumes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    source = np.ascontiguousarray(volumes, np.float32).reshape(-1, *volumes.shape[-3:])
    result = np.empty_like(source)
    _correlate(source, (taps / taps.sum()).astype(np.float32), result)
    return result.reshape(volumes.shape)


@compiled
def _correlate(source: np.ndarray, taps: np.ndarray, result: np.ndarray) -> None:
    """A plane at a time. With a margin of zeros, a shift along any axis is one long run."""
    count, depth, height, width = source.shape
    reach = len(taps) // 2
    row = width + 2 * reach
    first = np.zeros((height + 2 * reach) * row, np.float32)
    second, third = np.zeros_like(first), np.zeros_like(first)
    summed = np.empty(height * width, np.float32)
    for volume in range(count):
        for x in range(depth):
            summed[:] = 0
            for other in range(max(0, x - reach), min(depth, x + reach + 1)):
                plane, tap = source[volume, other].ravel(), taps[other - x + reach]
                for place in range(height * width):
                    summed[place] += tap * plane[place]
            for y in range(height):
                target, line = first[(y + reach) * row + reach :], summed[y * width :]
                for z in range(width):
                    target[z] = line[z]
            for before, after, stride in ((first, second, row), (second, third, 1)):
                after[:] = 0
                for offset in range(len(taps)):
                    shifted, tap = before[offset * stride :], taps[offset]
                    for place in range(height * row):
                        after[place] += tap * shifted[place]
            for y in range(height):
                line = third[y * row :]
                for z in range(width):
                    result[volume, x, y, z] = line[z]
