"""The normalised scan on disk: plain 16-bit NIfTI, which any viewer opens and reads in 1 ms.

Training imports this module on bare GPU hosts, so it needs only nibabel and Python 3.12.
"""

from pathlib import Path

import nibabel as nib
import numpy as np

# A power of two, so that 0 and 1 are exact.
LEVELS = 2**14


def as_stored(volume: np.ndarray) -> np.ndarray:
    """Quantise as saving and loading would, so that prediction sees what training saw."""
    return (volume * LEVELS).round().astype(np.float32) / LEVELS


def save_volume(path: Path, volume: np.ndarray, affine: np.ndarray) -> None:
    image = nib.Nifti1Image((volume * LEVELS).round().astype(np.int16), affine)
    image.header.set_slope_inter(1 / LEVELS, 0)
    image.header.set_xyzt_units("mm")
    image.to_filename(path)


def load_levels(path: Path) -> np.ndarray:
    """Load the stored integers, which are the intensities times `LEVELS`."""
    return nib.Nifti1Image.from_filename(path).dataobj.get_unscaled()  # type: ignore[attr-defined]


def load_volume(path: Path) -> np.ndarray:
    return np.divide(np.ascontiguousarray(load_levels(path)), LEVELS, dtype=np.float32)
