"""The spatial transform between the template and one raw scan."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import safetensors.numpy

from neurocae.imaging import warp
from neurocae.imaging.template import grid_affine
from neurocae.imaging.volume import Volume, grid_points
from neurocae.support.files import atomic_file

FORMAT = "neurocae-transform-1"


@dataclass(frozen=True, eq=False)
class Transform:
    """An affine and an optional warp, with the raw scan's grid.

    A template point x lies at `to_scanner(exp(velocity)(x))` in the scanner's millimetres.
    """

    to_scanner: np.ndarray
    native_shape: tuple[int, ...]
    native_affine: np.ndarray
    velocity: np.ndarray | None = None
    """A stationary field (3, x, y, z) over the template's box, in millimetres; None if affine."""

    def save(self, path: Path) -> None:
        tensors = {
            "to_scanner": self.to_scanner,
            "native_shape": np.array(self.native_shape),
            "native_affine": self.native_affine,
        }
        if self.velocity is not None:
            tensors["velocity"] = self.velocity
        tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
        with atomic_file(path) as temporary:
            temporary.write_bytes(safetensors.numpy.save(tensors, metadata={"format": FORMAT}))

    def to_native(self, volume_on_grid: np.ndarray) -> nib.Nifti1Image:
        """Resample a map from a template grid of any shape to the grid and axes of the raw scan."""
        shape = volume_on_grid.shape
        volume = Volume(np.asarray(volume_on_grid, dtype=np.float32), grid_affine(shape))
        if self.velocity is not None:
            volume = _unwarped(volume, self.velocity)
        voxels = volume.moved(self.to_scanner).on_grid(self.native_shape, self.native_affine)
        image = nib.Nifti1Image(voxels, self.native_affine)
        image.header.set_xyzt_units("mm")
        return image


def _unwarped(volume: Volume, velocity: np.ndarray) -> Volume:
    shape = warp.detailed_shape(volume.voxels.shape)
    grid = grid_affine(shape)
    return Volume(volume.at(grid_points(shape, grid) + warp.displacement(-velocity, shape)), grid)
