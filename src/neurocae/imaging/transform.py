"""Where each point of the template lies in one raw scan."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import nibabel as nib
import numpy as np
import safetensors
import safetensors.numpy

from neurocae.imaging import warp
from neurocae.imaging.template import grid_affine
from neurocae.imaging.volume import Volume, grid_points
from neurocae.support.errors import UserError
from neurocae.support.files import atomic_file

FORMAT = "neurocae-transform-1"


@dataclass(frozen=True, eq=False)
class Transform:
    """A template point x lies at `to_scanner(exp(velocity)(x))` in the scanner's millimetres."""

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

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                found = (file.metadata() or {}).get("format")
            tensors = safetensors.numpy.load_file(path)
        except (OSError, safetensors.SafetensorError) as error:
            raise UserError(f"{path} is missing or damaged. Preprocess its scan again.") from error
        if found != FORMAT:
            raise UserError(f"{path} is not in the format {FORMAT}. Preprocess its scan again.")
        shape = tuple(tensors["native_shape"].tolist())
        return cls(tensors["to_scanner"], shape, tensors["native_affine"], tensors.get("velocity"))

    def to_native(self, volume_on_grid: np.ndarray) -> nib.Nifti1Image:
        """A map on the template's grid, of any shape, on the grid and axes of the raw scan."""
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
