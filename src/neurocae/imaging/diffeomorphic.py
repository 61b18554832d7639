"""Diffeomorphic registration: log-domain demons on the local correlation, coarse to fine.

The warp is the exponential of a smooth stationary velocity field, so it is invertible, and its
inverse is the exponential of the negated field.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from neurocae.imaging import anatomy, warp
from neurocae.imaging.template import Shape, grid_affine, load_template
from neurocae.imaging.volume import Volume, grid_points


@dataclass(frozen=True)
class Stage:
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


def register(head: Volume) -> np.ndarray:
    """The velocity that takes template points to a head that is corrected and affinely aligned."""
    # The template has no scalp, and the warp would draw the head's in to stand for cortex.
    distance = _distance(head.voxels.shape, head.affine)
    brain = Volume(head.voxels * np.clip(1 - distance / SCALP_FADE_MM, 0, 1), head.affine)
    velocity = np.zeros((3, *warp.box_shape(STAGES[0].field_mm)), dtype=np.float32)
    for stage in STAGES:
        velocity = _improve(warp.resize(velocity, warp.box_shape(stage.field_mm)), brain, stage)
    return unfolded(velocity)


def unfolded(velocity: np.ndarray) -> np.ndarray:
    """In half precision, as it is stored, and smoothed for as long as its sampled warp folds."""
    while True:
        stored = velocity.astype(np.float16)
        if not warp.jacobian(warp.displacement(stored, warp.box_shape(2))).min() < MIN_JACOBIAN:
            return stored
        velocity = _smooth(velocity, 0.7)


def _improve(velocity: np.ndarray, brain: Volume, stage: Stage) -> np.ndarray:
    fixed, inside = _target(stage.image_mm)
    shape, grid = fixed.shape, grid_affine(fixed.shape)
    moving = brain.for_voxels_of(stage.image_mm).on_grid(shape, grid)[None]
    points = grid_points(shape, grid)
    for _ in range(stage.steps):
        warped = warp.sample(moving, points + warp.displacement(velocity, shape, squarings=4))[0]
        force = _force(fixed, warped, inside)
        update = _smooth(force, UPDATE_SIGMA * stage.field_mm / stage.image_mm)
        update = warp.resize(update, velocity.shape[1:])
        length = np.sqrt((update**2).sum(axis=0))
        if not length.any():
            break
        # The strongest tenth of the field takes a whole step, the rest in proportion.
        strong = np.float32(np.percentile(length[length > 0], 90))
        update *= STEP * stage.image_mm / np.maximum(length, strong)
        velocity = _smooth(velocity + update, FIELD_SIGMA)
    return velocity


@cache
def _target(millimetres: float) -> tuple[np.ndarray, np.ndarray]:
    """The template at this voxel size, and each voxel's share inside its brain."""
    shape = warp.box_shape(millimetres)
    grid = grid_affine(shape)
    fixed = Volume(*load_template()).for_voxels_of(millimetres).on_grid(shape, grid)
    return fixed, np.clip(0.5 - _distance(shape, grid) / millimetres, 0, 1)


def _distance(shape: Shape, grid: np.ndarray) -> np.ndarray:
    return Volume(anatomy.load_anatomy().distance, anatomy.AFFINE).on_grid(shape, grid, outside=99)


def _force(fixed: np.ndarray, warped: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The direction that raises the correlation within each window's part of the brain."""
    share = np.maximum(ndimage.uniform_filter(inside, WINDOW), 1e-4)

    def mean(image: np.ndarray) -> np.ndarray:
        return ndimage.uniform_filter(image * inside, WINDOW) / share

    fixed_mean, warped_mean = mean(fixed), mean(warped)
    covariance = np.maximum(mean(fixed * warped) - fixed_mean * warped_mean, 0)
    # The floor keeps noise in flat white matter from pulling like an edge.
    fixed_variance = np.maximum(mean(fixed**2) - fixed_mean**2, 0) + 1e-3
    warped_variance = np.maximum(mean(warped**2) - warped_mean**2, 0) + 1e-3
    mismatch = fixed - fixed_mean - covariance / warped_variance * (warped - warped_mean)
    pull = inside * mismatch / np.sqrt(fixed_variance * warped_variance)
    return np.array(np.gradient(warped)) * pull


def _smooth(field: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(field, sigma, axes=(1, 2, 3), mode="constant", truncate=3)
