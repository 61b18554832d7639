"""Vector fields over the template's box: shape (3, x, y, z), in millimetres."""

import numpy as np
lazy import torch

from neurocae.imaging.template import BOX_HIGH, BOX_LOW, Shape, grid_affine
from neurocae.imaging.volume import grid_points

BOX_MM = (BOX_HIGH - BOX_LOW).astype(np.float32)
BOX_CENTRE = ((BOX_LOW + BOX_HIGH) / 2).astype(np.float32)


def box_shape(millimetres: float) -> Shape:
    return tuple(round(side / millimetres) for side in BOX_MM.tolist())


def detailed_shape(shape: Shape) -> Shape:
    """This shape, or a finer one where it could not resolve a warp or the cortex."""
    return tuple(map(max, shape, box_shape(2), strict=False))


def displacement(velocity: np.ndarray, shape: Shape, *, squarings: int = 6) -> np.ndarray:
    """The exponential of a velocity field: how far it moves each voxel of a grid of this shape."""
    points = grid_points(velocity.shape[1:], grid_affine(velocity.shape[1:]))
    shifts = velocity.astype(np.float32) / 2**squarings
    for _ in range(squarings):
        shifts = shifts + sample(shifts, points + shifts)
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
    for axis, (old, new) in enumerate(zip(field.shape[1:], shape, strict=True), start=1):
        if old != new:
            position = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
            weights = np.maximum(1 - np.abs(position[:, None] - np.arange(old)), 0)
            field = np.moveaxis(np.tensordot(weights.astype(np.float32), field, (1, axis)), 0, axis)
    return np.ascontiguousarray(field)


def sample(field: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Trilinear values of every channel, which torch finds several times faster than scipy."""
    # Imported late: workers that register affinely never need it.
    unit = [(points[axis] - BOX_CENTRE[axis]) * (2 / BOX_MM[axis]) for axis in (2, 1, 0)]
    values = torch.nn.functional.grid_sample(
        torch.from_numpy(field)[None],
        torch.from_numpy(np.stack(unit, axis=-1))[None],
        padding_mode="border",
        align_corners=False,
    )
    return values[0].numpy()
