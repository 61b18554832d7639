"""A raw scan with its pose and its bias field, from which every later image is resampled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurocae.imaging import affine, anatomy, brain_mask, diffeomorphic, intensity, warp
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.volume import Volume, grid_points


@dataclass(frozen=True, eq=False)
class Head:
    raw: Volume
    to_scanner: np.ndarray
    """From MNI to scanner millimetres."""

    @classmethod
    def register(cls, scaled: Volume) -> Self:
        """For a scan from `intensity.rescaled`."""
        raw = intensity.without_padding(scaled)
        return cls(raw, affine.register(raw))

    @cached_property
    def aligned(self) -> Volume:
        return self.raw.moved(np.linalg.inv(self.to_scanner))

    @cached_property
    def coarse(self) -> np.ndarray:
        """On the working grid, not corrected, and NaN outside the scan."""
        return self.aligned.binned(2.4).on_grid(anatomy.SHAPE, anatomy.AFFINE, outside=np.nan)

    @cached_property
    def gain(self) -> Volume:
        return intensity.estimate_gain(np.nan_to_num(self.coarse))

    @cached_property
    def fine(self) -> np.ndarray:
        """Corrected, on the 2 mm grid."""
        return self.resample(brain_mask.SHAPE)

    @cached_property
    def velocity(self) -> np.ndarray:
        """Of the diffeomorphic warp."""
        return diffeomorphic.register(Volume(self.fine, grid_affine(self.fine.shape)))

    @cached_property
    def shifts(self) -> np.ndarray:
        """The warp's displacement, on the 2 mm grid."""
        return warp.displacement(self.velocity, brain_mask.SHAPE)

    @cached_property
    def mask(self) -> Volume:
        """Above one half inside the brain."""
        return Volume(brain_mask.brain_mask(self.fine), grid_affine(brain_mask.SHAPE))

    def brain_on(self, scan: Volume) -> np.ndarray:
        """The brain's voxels, of a grid in the scanner's space."""
        return self.mask.moved(self.to_scanner).on_grid(scan.voxels.shape, scan.affine) > 0.5

    @cached_property
    def stripped(self) -> Head:
        """The brain alone. Its pose and bias are found anew, and so owe nothing to the rest."""
        part = self.raw.cropped_to(self.mask.voxels > 0.5, self.to_scanner @ self.mask.affine)
        brain = Volume(part.voxels * self.brain_on(part), part.affine)
        return Head(brain, affine.polish(brain, self.to_scanner))

    def resample(self, shape: Shape, velocity: np.ndarray | None = None) -> np.ndarray:
        """The corrected scan on the template's grid, in one interpolation."""
        grid = grid_affine(shape)
        source = self.aligned.for_voxels_of(warp.voxel_mm(shape))
        if velocity is None:
            return np.clip(source.on_grid(shape, grid) * self.gain.on_grid(shape, grid), 0, 1)
        points = grid_points(shape, grid) + warp.displacement(velocity, shape)
        gain = self.gain.on_grid(source.voxels.shape, source.affine)
        return np.clip(Volume(source.voxels * gain, source.affine).at(points), 0, 1)
