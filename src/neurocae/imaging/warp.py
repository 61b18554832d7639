"""Vector fields over the template's box: shape (3, x, y, z), in millimetres."""

from functools import cache

import numpy as np

from neurocae.imaging.filters import trilinear
from neurocae.imaging.template import BOX_HIGH, BOX_LOW, Shape

BOX_MM = (BOX_HIGH - BOX_LOW).astype(np.float32)


def box_shape(millimetres: float) -> Shape:
    """Return the shape of the template grid with voxels of this size."""
    return tuple(round(side / millimetres) for side in BOX_MM.tolist())


def voxel_mm(shape: Shape) -> float:
    return float(np.mean(BOX_MM / shape))


def detailed_shape(shape: Shape) -> Shape:
    """Return this shape, or a finer one where it could not resolve a warp or the cortex."""
    return tuple(map(max, shape, box_shape(2), strict=False))


def displacement(velocity: np.ndarray, shape: Shape, *, squarings: int = 6) -> np.ndarray:
    """Integrate a velocity field by scaling and squaring, on a grid of this shape."""
    shifts = velocity.astype(np.float32) / 2**squarings
    for _ in range(squarings):
        shifts = shifts + warped(shifts, shifts)
    return resize(shifts, shape)


def jacobian(shifts: np.ndarray) -> np.ndarray:
    """Return a displacement's Jacobian determinant: above 1 where the scan's part is larger."""
    spacing = BOX_MM / np.array(shifts.shape[1:], dtype=np.float32)
    rows = [list(np.gradient(component, *spacing)) for component in shifts]
    for axis in range(3):
        rows[axis][axis] += 1
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


def resize(field: np.ndarray, shape: Shape) -> np.ndarray:
    """Interpolate a field linearly onto another template grid, one axis at a time."""
    channels, *old = field.shape
    if tuple(old) == tuple(shape):
        return field
    across, forwards, upwards = map(_interpolation, old, shape, strict=True)
    field = across @ field.reshape(channels, old[0], -1)
    field = forwards @ field.reshape(-1, old[1], old[2])
    return (field.reshape(-1, old[2]) @ upwards.T).reshape(channels, *shape)


def warped(field: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Sample each channel trilinearly where a displacement on the same grid takes each voxel."""
    shape = shifts.shape[1:]
    index = shifts * (np.array(shape, np.float32) / BOX_MM)[:, None, None, None]
    for axis, own in enumerate(np.ix_(*(np.arange(side, dtype=np.float32) for side in shape))):
        index[axis] += own
    return trilinear(field, index)


@cache
def _interpolation(old: int, new: int) -> np.ndarray:
    position = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    return np.maximum(1 - np.abs(position[:, None] - np.arange(old)), 0).astype(np.float32)
