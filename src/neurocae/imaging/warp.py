"""Vector fields over the template's box: shape (3, x, y, z), in millimetres."""

from functools import cache

import numpy as np

from neurocae.imaging.template import BOX_HIGH, BOX_LOW, Shape
from neurocae.support.jit import compiled

BOX_MM = (BOX_HIGH - BOX_LOW).astype(np.float32)


def box_shape(millimetres: float) -> Shape:
    return tuple(round(side / millimetres) for side in BOX_MM.tolist())


def detailed_shape(shape: Shape) -> Shape:
    """This shape, or a finer one where it could not resolve a warp or the cortex."""
    return tuple(map(max, shape, box_shape(2), strict=False))


def displacement(velocity: np.ndarray, shape: Shape, *, squarings: int = 6) -> np.ndarray:
    """The exponential of a velocity field: how far it moves each voxel of a grid of this shape."""
    shifts = velocity.astype(np.float32) / 2**squarings
    for _ in range(squarings):
        shifts = shifts + warped(shifts, shifts)
    return resize(shifts, shape)


def jacobian(shifts: np.ndarray) -> np.ndarray:
    """A displacement's change of volume at each voxel: above 1 where the scan's part is larger."""
    spacing = BOX_MM / np.array(shifts.shape[1:], dtype=np.float32)
    rows = [list(np.gradient(component, *spacing)) for component in shifts]
    for axis in range(3):
        rows[axis][axis] += 1
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def resize(field: np.ndarray, shape: Shape) -> np.ndarray:
    """Linear interpolation onto another grid of the box, one axis at a time."""
    channels, *old = field.shape
    if tuple(old) == tuple(shape):
        return field
    across, forwards, upwards = map(_interpolation, old, shape)
    field = across @ field.reshape(channels, old[0], -1)
    field = forwards @ field.reshape(-1, old[1], old[2])
    return (field.reshape(-1, old[2]) @ upwards.T).reshape(channels, *shape)


def warped(field: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Every channel's trilinear value where a displacement on the same grid takes each voxel."""
    result = np.empty(field.shape, np.float32)
    per_mm = np.array(shifts.shape[1:], np.float32) / BOX_MM
    _sample(np.ascontiguousarray(field, np.float32), np.ascontiguousarray(shifts), per_mm, result)
    return result


@cache
def _interpolation(old: int, new: int) -> np.ndarray:
    position = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(old)), 0).astype(np.float32)


@compiled
def _sample(field: np.ndarray, shifts: np.ndarray, per_mm: np.ndarray, result: np.ndarray) -> None:
    """Beyond the box, its border is repeated."""
    channels, depth, height, width = field.shape
    row, plane, one = np.uint64(width), np.uint64(height * width), np.uint64(1)
    cells, fractions = np.empty((3, width), np.int32), np.empty((3, width), np.float32)
    for x in range(depth):
        for y in range(height):
            for axis in range(3):
                last = np.float32(field.shape[axis + 1] - 1)
                start, step = np.float32((x, y, 0)[axis]), np.float32(axis == 2)
                for z in range(width):
                    place = start + step * np.float32(z) + shifts[axis, x, y, z] * per_mm[axis]
                    # In this order, a NaN stays inside too.
                    place = min(place if place > 0 else np.float32(0), last)
                    cells[axis, z] = min(np.int32(place), np.int32(last) - 1)
                    fractions[axis, z] = place - np.float32(cells[axis, z])
            for channel in range(channels):
                values = field[channel].ravel()
                for z in range(width):
                    near = np.uint64((cells[0, z] * height + cells[1, z]) * width + cells[2, z])
                    far = near + plane
                    a, b, c = fractions[0, z], fractions[1, z], fractions[2, z]
                    p = values[near] + c * (values[near + one] - values[near])
                    q = values[near + row] + c * (values[near + row + one] - values[near + row])
                    r = values[far] + c * (values[far + one] - values[far])
                    s = values[far + row] + c * (values[far + row + one] - values[far + row])
                    p, r = p + b * (q - p), r + b * (s - r)
                    result[channel, x, y, z] = p + a * (r - p)
