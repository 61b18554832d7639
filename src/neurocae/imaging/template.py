"""The ICBM152 2009a template from nilearn's wheel, and the grid that scans are resampled to."""

from functools import cache
from importlib.resources import files
from typing import Literal

import nibabel as nib
import numpy as np
from scipy import ndimage

type Shape = tuple[int, ...]
type Tissue = Literal["t1", "gm", "wm"]

# Corners of the box in MNI millimetres (x, y, z).
BOX_LOW = np.array([-90.0, -126.0, -72.0])
BOX_HIGH = np.array([90.0, 90.0, 108.0])


def grid_affine(shape: Shape) -> np.ndarray:
    """Voxel-to-MNI matrix of the RAS grid whose voxels tile the box."""
    spacing = (BOX_HIGH - BOX_LOW) / shape
    return nib.affines.from_matvec(np.diag(spacing), BOX_LOW + spacing / 2)


@cache
def load_template(tissue: Tissue = "t1") -> tuple[np.ndarray, np.ndarray]:
    """The skull-stripped image or a tissue's probability, at 1 mm in [0, 1], and its affine."""
    # Read by path: importing nilearn.datasets would cost every worker two seconds.
    name = f"mni_icbm152_{tissue}_tal_nlin_sym_09a_converted.nii.gz"
    image = nib.Nifti1Image.from_filename(str(files("nilearn") / "datasets" / "data" / name))
    return image.get_fdata(dtype=np.float32) / 255, image.affine


@cache
def template_on_grid(shape: Shape, tissue: Tissue = "t1") -> np.ndarray:
    """The template on the grid of this shape, smoothed against aliasing."""
    volume, affine = load_template(tissue)
    to_template = np.linalg.inv(affine) @ grid_affine(shape)
    sigma = np.sqrt(np.maximum(np.diag(to_template)[:3] ** 2 - 1, 0)) / 2.355
    smooth = ndimage.gaussian_filter(volume, sigma)
    return ndimage.affine_transform(smooth, to_template, output_shape=shape, order=1)
