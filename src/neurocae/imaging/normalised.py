"""What preprocessing makes of one scan."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import nibabel as nib
import numpy as np
from threadpoolctl import ThreadpoolController

from neurocae.imaging.head import Head
from neurocae.imaging.transform import Transform
from neurocae.imaging.volumetry import measure_volumes

_THREAD_POOLS = ThreadpoolController()


def single_threaded_blas() -> AbstractContextManager[object]:
    """The matrices are too small to gain from threads, and split sums would round differently."""
    return _THREAD_POOLS.limit(limits=1, user_api="blas")


@dataclass(frozen=True)
class Normalised:
    volume: np.ndarray
    """What a model sees: float32, RAS order, in [0, 1]."""
    affine: np.ndarray
    reason: str
    """Why quality control rejects the scan; empty where it passes."""
    measures: dict[str, float]
    """Always has `quality`, where higher is better."""
    skull_stripped: bool
    """Whether the volume lacks the skull. Known only for a registered scan; False otherwise."""
    content_hash: str
    preview: np.ndarray
    """The T1 image on the same grid, whatever `volume` holds."""
    transform: Transform | None
    stored_affine: np.ndarray
    head: Head | None = None
    """The raw scan in MNI space, where it is a whole head or a whole brain."""
    masked: bool = False
    """Whether it was registered, and the volume holds its brain alone."""
    ready_made: bool = False
    """Whether the file was a grey-matter map already."""

    def volumes(self) -> dict[str, float]:
        """Of the brain's regions, in millilitres; none for a slab or a ready-made map."""
        with single_threaded_blas():
            return measure_volumes(self.head) if self.head else {}

    def to_native(self, values: np.ndarray) -> nib.Nifti1Image:
        """A map on the volume's grid, on the grid and axes of the raw scan."""
        if self.transform:
            return self.transform.to_native(values)
        axes = map(nib.orientations.io_orientation, (self.affine, self.stored_affine))
        voxels = nib.orientations.apply_orientation(values, nib.orientations.ornt_transform(*axes))
        return nib.Nifti1Image(voxels, self.stored_affine)
