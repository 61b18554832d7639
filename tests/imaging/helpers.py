"""Measurements that several test files share."""

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from neurocae.imaging import anatomy
from neurocae.imaging.template import template_on_grid
from neurocae.imaging.volume import Volume, grid_points


def pose_error(found, true):
    """The mean distance in millimetres between two placements of the brain."""
    brain = anatomy.load_anatomy().distance < 0
    points = grid_points(anatomy.SHAPE, anatomy.AFFINE)[:, brain].T
    return np.linalg.norm(nib.affines.apply_affine(found - true, points), axis=1).mean()


def correlation(volume, other=None):
    """Inside the template's brain, with the template unless another volume is given."""
    template = template_on_grid(volume.shape)
    brain = template > 0.15
    return np.corrcoef(volume[brain], (template if other is None else other)[brain])[0, 1]


def motion(degrees, shift=(0, 0, 0)):
    return nib.affines.from_matvec(Rotation.from_rotvec(degrees, degrees=True).as_matrix(), shift)


def in_template(image, to_scanner):
    """Each voxel's MNI x, y and z, and its distance from the brain."""
    to_template = np.linalg.inv(to_scanner) @ image.affine
    distance = Volume(anatomy.load_anatomy().distance, anatomy.AFFINE)
    return *grid_points(image.shape, to_template), distance.on_grid(
        image.shape, to_template, outside=50
    )
