"""Stand-ins for what Clinica, fMRIPrep and CAT12 write, made with our own registration."""

import nibabel as nib
import numpy as np

from neurocae.imaging.template import grid_affine
from neurocae.imaging.tissue import GREY_MATTER_LEVEL
from neurocae.imaging.volume import Volume, grid_points


def _grid(shape, spacing, origin):
    return shape, nib.affines.from_matvec(np.diag(spacing), origin)


GRIDS = {
    "t1-linear": _grid((193, 229, 193), (1, 1, 1), (-96, -132, -78)),
    "t1-linear, cropped": _grid((169, 208, 179), (1, 1, 1), (-84, -119, -78)),
    "fMRIPrep, 2 mm": _grid((97, 115, 97), (2, 2, 2), (-96.5, -132.5, -78.5)),
    "SPM": _grid((121, 145, 121), (-1.5, 1.5, 1.5), (90, -126, -72)),
    "CAT12": _grid((113, 137, 113), (-1.5, 1.5, 1.5), (84, -120, -72)),
}


def t1_in_mni(result, grid, *, warped=False, stripped=False):
    """The head of a scan that was normalised with `brain_mask`, on a tool's grid."""
    shape, affine = GRIDS[grid]
    head = result.head.stripped
    source = (head.raw if stripped else result.head.raw).moved(np.linalg.inv(head.to_scanner))
    if not warped:
        return nib.Nifti1Image(500 * source.on_grid(shape, affine), affine)
    box = grid_affine(head.shifts.shape[1:])
    shifts = np.array([Volume(part, box).on_grid(shape, affine) for part in head.shifts])
    return nib.Nifti1Image(500 * source.at(grid_points(shape, affine) + shifts), affine)


def map_in_mni(result, grid):
    """The modulated map of a scan that was normalised with `input="grey_matter"`."""
    shape, affine = GRIDS[grid]
    grey = Volume(result.volume / GREY_MATTER_LEVEL, result.affine)
    return nib.Nifti1Image(grey.on_grid(shape, affine), affine)
