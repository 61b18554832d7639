"""Trilinear interpolation, several times faster than scipy's."""

import numpy as np

from neurocae.support.jit import compiled

_RUN = 256


def trilinear(
    channels: np.ndarray, index: np.ndarray, *, outside: float | None = None
) -> np.ndarray:
    """Each channel's values at voxel coordinates of shape (3, ...).

    The outermost voxels count in full. Beyond them lies `outside`, or else the border repeated.
    """
    places = np.ascontiguousarray(index, np.float32).reshape(3, -1)
    result = np.empty((len(channels), places.shape[1]), np.float32)
    source = np.ascontiguousarray(channels, np.float32)
    _interpolate(source, places, outside is not None, np.float32(outside or 0), result)
    return result.reshape(-1, *index.shape[1:])


@compiled
def _interpolate(
    source: np.ndarray, places: np.ndarray, bounded: bool, outside: float, result: np.ndarray
) -> None:
    """In runs, so that finding the cells is vectorised apart from reading them."""
    channels, depth, height, width = source.shape
    strides = (height * width, width, 1)
    plane, row = np.uint64(strides[0] * (depth > 1)), np.uint64(width * (height > 1))
    one = np.uint64(width > 1)
    cells, fractions = np.empty(_RUN, np.int32), np.empty((3, _RUN), np.float32)
    beyond = np.empty(_RUN, np.bool_)
    for start in range(0, places.shape[1], _RUN):
        count = min(_RUN, places.shape[1] - start)
        cells[:], beyond[:] = 0, False
        for axis in range(3):
            last, stride = np.float32(source.shape[axis + 1] - 1), np.int32(strides[axis])
            last_cell, given = np.int32(max(source.shape[axis + 1] - 2, 0)), places[axis, start:]
            for i in range(count):
                beyond[i] |= (given[i] < np.float32(-0.5)) | (given[i] > last + np.float32(0.5))
                place = min(given[i] if given[i] > 0 else np.float32(0), last)  # NaN gives 0.
                cell = min(np.int32(place), last_cell)
                cells[i] += cell * stride
                fractions[axis, i] = place - np.float32(cell)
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
