"""What an image's header says of its voxels' size and orientation, where that can be believed."""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np

from neurocae.support.errors import ScanRejectedError

MGH_VERSION = b"\0\0\0\1"
MGH_HAS_ORIENTATION = slice(28, 30)
MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


@dataclass(frozen=True)
class StoredImage:
    """One volume in the file's axis order, in millimetres. No affine means no orientation."""

    voxels: np.ndarray
    affine: np.ndarray | None
    spacing: np.ndarray


def placed(voxels: np.ndarray, header: Any, start: bytes) -> StoredImage:
    """`start` is the header as the file has it."""
    return _in_millimetres(voxels, header, _header_affine(header, start))


def _header_affine(header: Any, start: bytes) -> np.ndarray | None:
    if start.startswith(MGH_VERSION):
        # To FreeSurfer, a negative flag means no. To nibabel, it means yes.
        flag = int.from_bytes(start[MGH_HAS_ORIENTATION], signed=True)
        stated = [header.get_affine()] if flag > 0 else []
        return next(filter(_spans_space, stated), None)
    if isinstance(header, nib.Nifti1Header):
        for form in (header.get_sform, header.get_qform):
            affine, code = form(coded=True)
            if code and _spans_space(affine):
                return affine
    return None


def _spans_space(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.cond(affine[:3, :3]) < 1e4)


def _in_millimetres(voxels: np.ndarray, header: Any, affine: np.ndarray | None) -> StoredImage:
    zooms = header.get_zooms()[:3] if affine is None else nib.affines.voxel_sizes(affine)
    spacing = np.abs(np.array(zooms, dtype=float))
    if not (np.isfinite(spacing).all() and spacing.max() < 1e4 * spacing.min()):
        raise ScanRejectedError("The header gives no usable voxel size. Export the scan again.")
    unit = int(header["xyzt_units"]) % 8 if isinstance(header, nib.Nifti1Header) else 0
    factor = MILLIMETRES_PER_UNIT.get(unit, 1.0)
    # Some writers declare a unit and store millimetres all the same.
    if not 0.05 < factor * spacing.min() < 50:
        factor = 1.0
    if affine is not None:
        affine = np.diag([factor, factor, factor, 1.0]) @ affine
    return StoredImage(voxels, affine, spacing * factor)
