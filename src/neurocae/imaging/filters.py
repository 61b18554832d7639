"""Separable filters and trilinear interpolation in Numba, several times faster than scipy's."""

import numpy as np

from neurocae.support.jit import compiled

_CHUNK = 256


def gaussian(volumes: np.ndarray, sigma: float) -> np.ndarray:
    """Filter the last three axes with a Gaussian of `sigma` voxels, with zero padding."""
    radius = int(3 * sigma + 0.5)
    return _filtered(volumes, np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2))


def box(volumes: np.ndarray, side: int) -> np.ndarray:
    """Average a cube with an odd `side` around each voxel, with zero padding."""
    return _filtered(volumes, np.ones(side))


def trilinear(
    channels: np.ndarray, index: np.ndarray, *, outside: float | None = None
) -> np.ndarray:
    """Interpolate each channel at voxel coordinates of shape (3, ...).

    The outermost voxels count in full. Beyond them lies `outside`, or else the border repeated.
    """
    points = np.ascontiguousarray(index, np.float32).reshape(3, -1)
    result = np.empty((len(channels), points.shape[1]), np.float32)
    source = np.ascontiguousarray(channels, np.float32)
    _interpolate(source, points, outside is not None, np.float32(outside or 0), result)
    return result.reshape(-1, *index.shape[1:])


def _filtered(volumes: np.ndarray, taps: np.ndarray) -> np.ndarray:
    source = np.ascontiguousarray(volumes, np.float32).reshape(-1, *volumes.shape[-3:])
    result = np.empty_like(source)
    _correlate(source, (taps / taps.sum()).astype(np.float32), result)
    return result.reshape(volumes.shape)


@compiled
def _correlate(source: np.ndarray, taps: np.ndarray, result: np.ndarray) -> None:
    """Filter a plane at a time. With zero margins, a shift along any axis is contiguous."""
    count, depth, height, width = source.shape
    radius = len(taps) // 2
    row = width + 2 * radius
    first = np.zeros((height + 2 * radius) * row, np.float32)
    second, third = np.zeros_like(first), np.zeros_like(first)
    summed = np.empty(height * width, np.float32)
    for volume in range(count):
        for x in range(depth):
            summed[:] = 0
            for other in range(max(0, x - radius), min(depth, x + radius + 1)):
                plane, tap = source[volume, other].ravel(), taps[other - x + radius]
                for index in range(height * width):
                    summed[index] += tap * plane[index]
            for y in range(height):
                target, line = first[(y + radius) * row + radius :], summed[y * width :]
                for z in range(width):
                    target[z] = line[z]
            for before, after, stride in ((first, second, row), (second, third, 1)):
                after[:] = 0
                for offset in range(len(taps)):
                    shifted, tap = before[offset * stride :], taps[offset]
                    for index in range(height * row):
                        after[index] += tap * shifted[index]
            for y in range(height):
                line = third[y * row :]
                for z in range(width):
                    result[volume, x, y, z] = line[z]


@compiled
def _interpolate(
    source: np.ndarray, points: np.ndarray, bounded: bool, outside: float, result: np.ndarray
) -> None:
    """Work in chunks, so that finding the cells is vectorised apart from reading them."""
    channels, depth, height, width = source.shape
    strides = (height * width, width, 1)
    plane, row = np.uint64(strides[0] * (depth > 1)), np.uint64(width * (height > 1))
    one = np.uint64(width > 1)
    cells, fractions = np.empty(_CHUNK, np.int32), np.empty((3, _CHUNK), np.float32)
    beyond = np.empty(_CHUNK, np.bool_)
    for start in range(0, points.shape[1], _CHUNK):
        count = min(_CHUNK, points.shape[1] - start)
        cells[:], beyond[:] = 0, False
        for axis in range(3):
            last, stride = np.float32(source.shape[axis + 1] - 1), np.int32(strides[axis])
            last_cell, given = np.int32(max(source.shape[axis + 1] - 2, 0)), points[axis, start:]
            for i in range(count):
                beyond[i] |= (given[i] < np.float32(-0.5)) | (given[i] > last + np.float32(0.5))
                position = min(given[i] if given[i] > 0 else np.float32(0), last)  # NaN gives 0.
                cell = min(np.int32(position), last_cell)
                cells[i] += cell * stride
                fractions[axis, i] = position - np.float32(cell)
        for channel in range(channels):
            values, target = source[channel].ravel(), result[channel, start:]
            for i in range(count):
                near = np.uint64(cells[i])
                far, a, b, c = near + plane, fractions[0, i], fractions[1, i], fractions[2, i]
                p = values[near] + c * (values[near + one] - values[near])
                q = values[near + row] + c * (values[near + row + one] - values[near + row])
                r = values[far] + c * (values[far + one] - values[far])
                s = values[far + row] + c * (values[far + row + one] - values[far + row])
                p, r = p + b * (q - p), r + b * (s - r)
                target[i] = outside if bounded and beyond[i] else p + a * (r - p)
