"""Reading of a scan in any supported format into RAS order."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from neurocae.config.schema import axis_codes
from neurocae.imaging import dicom, image_files
from neurocae.imaging.image_files import StoredImage
from neurocae.support.errors import ScanRejectedError

PAIR_SUFFIX = re.compile(r"\.(hdr|img)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Scan:
    """Finite float32 voxels in RAS order, and the grid that the file stores them on."""

    voxels: np.ndarray
    affine: np.ndarray
    stored_shape: tuple[int, ...]
    stored_affine: np.ndarray

    def content_hash(self) -> str:
        """Hash the voxels, whatever the file's format, axis order, byte order or type."""
        content = hashlib.sha256(repr(self.voxels.shape).encode())
        content.update(self.voxels.data)
        return content.hexdigest()[:32]


def scan_files(path: Path) -> list[Path]:
    """List the files whose bytes make up the scan.

    One DICOM file stands for its series, so it is followed by the rest of its folder.
    """
    try:
        if path.is_dir():
            return dicom.folder_files(path)
        if not path.is_file():
            raise ScanRejectedError(_why_missing(path))
        if PAIR_SUFFIX.search(path.name):
            return [_half_of_pair(path, "hdr"), _half_of_pair(path, "img")]
        if dicom.is_dicom(path):
            return [path, *(file for file in dicom.files_beside(path) if file != path)]
    except OSError as error:
        raise ScanRejectedError(
            "The scan cannot be opened. Check its path and its permissions."
        ) from error
    return [path]


def read_scan(path: Path, *, orientation: str | None = None, fallback: str | None = None) -> Scan:
    """Read an image file or a DICOM series, or raise ScanRejectedError with the reason.

    `orientation` overrides the header's axes; `fallback` serves where the header has none.
    """
    files = scan_files(path)
    if path.is_dir() or dicom.is_dicom(path):
        stored = dicom.read_series(path)
    else:
        stored = image_files.read_image(files)

    if orientation:
        affine = _affine_from_codes(orientation, stored)
    elif stored.affine is not None:
        affine = stored.affine
    elif fallback:
        affine = _affine_from_codes(fallback, stored)
    else:
        raise ScanRejectedError(
            "The header gives no orientation, so left and right are unknown. Name the axes, such "
            "as RAS, in the table's orientation column or in preprocess.orientation."
        )

    axes, shape = nib.orientations.io_orientation(affine), stored.voxels.shape
    with np.errstate(over="ignore", invalid="ignore"), image_files.rejecting_oversized(shape):
        # Adding zero turns -0.0 into 0.0, which the hash would tell apart.
        voxels = nib.orientations.apply_orientation(stored.voxels, axes).astype("f4", order="C")
        voxels += 0
        voxels[~np.isfinite(voxels)] = 0
    if voxels.min() == voxels.max():
        value = "the same value" if voxels.any() else "zero"
        raise ScanRejectedError(f"The image is blank: every voxel is {value}. Export it again.")
    to_stored = nib.orientations.inv_ornt_aff(axes, shape)
    return Scan(voxels, affine @ to_stored, shape, affine)


def _why_missing(path: Path) -> str:
    if Path(f"{path}.dvc").exists() or any(Path(f"{up}.dvc").is_file() for up in path.parents):
        return image_files.DVC_POINTER
    if path.is_symlink():
        return "The file is a link to something that is missing. Fetch the data or fix the link."
    return "The file does not exist. Check its path."


def _half_of_pair(path: Path, half: str) -> Path:
    stem = PAIR_SUFFIX.sub("", path.name)
    names = [f"{stem}.{end}{gz}" for end in (half, half.upper()) for gz in ("", ".gz", ".GZ")]
    if path.name[len(stem) + 1 :].lower().startswith(half):
        return path
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    raise ScanRejectedError(
        f"The .{half} half of this .hdr/.img pair is missing. Put both files in one folder."
    )


def _affine_from_codes(codes: str, stored: StoredImage) -> np.ndarray:
    try:
        axes = nib.orientations.axcodes2ornt(axis_codes(codes)).astype(int)
    except ValueError as error:
        raise ScanRejectedError(f"The orientation is not valid: {error}.") from error
    matrix = np.zeros((3, 3))
    matrix[axes[:, 0], np.arange(3)] = axes[:, 1] * stored.spacing
    return nib.affines.from_matvec(matrix, -matrix @ (np.array(stored.voxels.shape) - 1) / 2)
