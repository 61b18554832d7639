"""Regions of the template that registration, scaling and quality control work with."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from neurocae.imaging.template import Shape, Tissue, grid_affine, load_template
from neurocae.imaging.volume import Volume, grid_points

# A 3 mm grid with room for the scalp. Whatever is estimated from a scan is estimated here, so that
# no result depends on the output's shape.
SPACING = 3.0
SHAPE = (66, 78, 66)
AFFINE = grid_affine((60, 72, 60))
AFFINE[:3, 3] -= 3 * SPACING
BRAIN_CENTRE = np.array([0.0, -20.0, 10.0])


@dataclass(frozen=True)
class Anatomy:
    """Tissue probabilities and regions of the template, on the 3 mm working grid."""

    grey: np.ndarray
    white: np.ndarray
    distance: np.ndarray
    """Millimetres from the brain's surface, negative inside."""
    near_ventricles: np.ndarray
    """Where the ventricles of an atrophied brain may reach."""
    vault: np.ndarray
    """Above the base of the skull, where bone, scalp and air surround the brain in layers."""

    @property
    def ventricle_wall(self) -> np.ndarray:
        """A map of 1 where CSF meets white matter and only looks grey, 0 at real grey matter."""
        grey_nearby = ndimage.gaussian_filter(self.grey, 1.0)
        return self.near_ventricles * np.clip((0.45 - grey_nearby) / 0.15, 0, 1)


@cache
def load_anatomy() -> Anatomy:
    def resampled(tissue: Tissue) -> np.ndarray:
        return Volume(*load_template(tissue)).binned(SPACING).on_grid(SHAPE, AFFINE)

    grey, white = resampled("gm"), resampled("wm")
    distance = _surface_distance()
    x, y, z = grid_points(SHAPE, AFFINE)
    ventricles = (grey + white < 0.5) & (distance < -24) & (z > 0) & (np.abs(x) > 3) & (z < 35)
    return Anatomy(
        grey=grey,
        white=white,
        distance=distance,
        near_ventricles=ndimage.distance_transform_edt(~ventricles, sampling=SPACING) < 13,
        # The plane from the brow to the back of the head.
        vault=z > 0.25 * y - 5,
    )


@cache
def distance_on(shape: Shape) -> np.ndarray:
    """Resample `Anatomy.distance` to the template grid of this shape."""
    return Volume(load_anatomy().distance, AFFINE).on_grid(shape, grid_affine(shape), outside=99)


def _surface_distance() -> np.ndarray:
    t1, affine = load_template("t1")
    fraction = Volume((t1 > 0).astype(np.float32), affine).binned(SPACING).on_grid(SHAPE, AFFINE)
    inside = ndimage.binary_fill_holes(fraction > 0.5)
    outward = ndimage.distance_transform_edt(~inside) - 0.5
    inward = ndimage.distance_transform_edt(inside) - 0.5
    steps = np.where(inside, -inward, outward)
    # The brain's fraction of a voxel places the surface within it.
    return (SPACING * np.where(np.abs(steps) <= 0.5, 0.5 - fraction, steps)).astype(np.float32)
