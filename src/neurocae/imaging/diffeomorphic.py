"""Diffeomorphic registration: log-domain demons on the local correlation, coarse to fine.

The warp is the exponential of a smooth stationary velocity field, so it is invertible, and its
inverse is the exponential of the negated field.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from neurocae.imaging import anatomy, filters, warp
from neurocae.imaging.template import grid_affine, load_template
from neurocae.imaging.volume import Volume


@dataclass(frozen=True)
class Stage:
    """One resolution level: the voxel sizes of image and field, and the iterations."""

    image_mm: float
    field_mm: float
    steps: int


STAGES = (Stage(6, 6, 30), Stage(4, 6, 30), Stage(3, 4, 20))
MIN_JACOBIAN = 0.05
SCALP_FADE_MM = 4.0
# In voxels of a stage's image or field.
WINDOW = 5
STEP = 0.18
UPDATE_SIGMA = 1.2
FIELD_SIGMA = 0.5
_VARIANCE_FLOOR = 1e-3  # It keeps noise in flat white matter from pulling like an edge.


def register(head: Volume) -> np.ndarray:
    """Return the velocity field from the template to a bias-corrected, affinely aligned head."""
    # The template has no scalp, and the warp would draw the head's in to stand for cortex.
    distance = anatomy.distance_on(head.voxels.shape)
    brain = Volume(head.voxels * np.clip(1 - distance / SCALP_FADE_MM, 0, 1), head.affine)
    velocity = np.zeros((3, *warp.box_shape(STAGES[0].field_mm)), dtype=np.float32)
    for stage in STAGES:
        velocity = _run_stage(warp.resize(velocity, warp.box_shape(stage.field_mm)), brain, stage)
    return unfolded(velocity)


def unfolded(velocity: np.ndarray) -> np.ndarray:
    """Round to half precision, as it is stored, and smooth until its warp does not fold."""
    while True:
        stored = velocity.astype(np.float16)
        if not warp.jacobian(warp.displacement(stored, warp.box_shape(2))).min() < MIN_JACOBIAN:
            return stored
        velocity = filters.gaussian(velocity, 0.7)


def _run_stage(velocity: np.ndarray, brain: Volume, stage: Stage) -> np.ndarray:
    target, shape = _target(stage.image_mm), warp.box_shape(stage.image_mm)
    moving = brain.for_voxels_of(stage.image_mm).on_grid(shape, grid_affine(shape))[None]
    for _ in range(stage.steps):
        warped = warp.warped(moving, warp.displacement(velocity, shape, squarings=4))[0]
        force = _force(target, warped)
        update = filters.gaussian(force, UPDATE_SIGMA * stage.field_mm / stage.image_mm)
        update = warp.resize(update, velocity.shape[1:])
        length = np.sqrt((update**2).sum(axis=0))
        if not length.any():
            break
        # The strongest tenth of the field takes a whole step, the rest in proportion.
        strong = np.float32(np.percentile(length[length > 0], 90))
        update *= STEP * stage.image_mm / np.maximum(length, strong)
        velocity = filters.gaussian(velocity + update, FIELD_SIGMA)
    return velocity


@dataclass(frozen=True)
class _Target:
    """The template at one voxel size, with its statistics in each window's part of the brain."""

    inside: np.ndarray
    """Each voxel's fraction inside the brain."""
    image: np.ndarray
    per_window: np.ndarray
    detail: np.ndarray
    """The image less its local mean."""
    variance: np.ndarray


@cache
def _target(millimetres: float) -> _Target:
    shape = warp.box_shape(millimetres)
    grid = grid_affine(shape)
    image = Volume(*load_template()).for_voxels_of(millimetres).on_grid(shape, grid)
    inside = np.clip(0.5 - anatomy.distance_on(shape) / millimetres, 0, 1)
    per_window = 1 / np.maximum(filters.box(inside, WINDOW), 1e-4)
    mean, squares = filters.box(np.stack([image, image**2]) * inside, WINDOW) * per_window
    variance = np.maximum(squares - mean**2, 0) + _VARIANCE_FLOOR
    return _Target(inside, image, per_window, image - mean, variance)


def _force(target: _Target, warped: np.ndarray) -> np.ndarray:
    """The direction that raises the correlation within each window's part of the brain."""
    within = warped * target.inside
    mean, squares, products = (
        filters.box(image, WINDOW) * target.per_window
        for image in (within, within * warped, within * target.image)
    )
    covariance = np.maximum(products - (target.image - target.detail) * mean, 0)
    variance = np.maximum(squares - mean**2, 0) + _VARIANCE_FLOOR
    mismatch = target.detail - covariance / variance * (warped - mean)
    weight = target.inside * mismatch / np.sqrt(target.variance * variance)
    return np.array(np.gradient(warped)) * weight
