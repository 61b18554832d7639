"""A registered head with its bias field and brain mask, from which later images are resampled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from neurocae.imaging import affine, anatomy, diffeomorphic, filters, intensity, warp
from neurocae.imaging.template import Shape, grid_affine
from neurocae.imaging.tissue import WHITE_LEVEL, grey_level
from neurocae.imaging.volume import Volume, grid_points

FINE_SHAPE = warp.box_shape(2)

# Millimetres from the template's surface.
_SURELY_BRAIN, _NEVER_BRAIN = -10, 6
# In voxels.
_OPENING_SIGMA, _GROWTH, _CLOSING_SIGMA = 1.2, 2, 1.5


@dataclass(frozen=True, eq=False)
class Head:
    """A raw scan and its affine registration. Derived images are computed on first use."""

    raw: Volume
    to_scanner: np.ndarray
    """From MNI to scanner millimetres."""

    @classmethod
    def register(cls, scaled: Volume) -> Self:
        """Register a scan from `intensity.rescaled` to the template."""
        raw = intensity.without_padding(scaled)
        return cls(raw, affine.register(raw))

    @cached_property
    def aligned(self) -> Volume:
        """The raw voxels, with an affine into MNI space."""
        return self.raw.moved(np.linalg.inv(self.to_scanner))

    @cached_property
    def coarse(self) -> np.ndarray:
        """The uncorrected scan on the 3 mm working grid; NaN outside the field of view."""
        return self.aligned.binned(2.4).on_grid(anatomy.SHAPE, anatomy.AFFINE, outside=np.nan)

    @cached_property
    def gain(self) -> Volume:
        """The bias correction and intensity scale, as a factor for each voxel."""
        return intensity.estimate_gain(np.nan_to_num(self.coarse))

    @cached_property
    def fine(self) -> np.ndarray:
        """The bias-corrected scan on the 2 mm grid."""
        return self.resample(FINE_SHAPE)

    @cached_property
    def velocity(self) -> np.ndarray:
        """The velocity field of the diffeomorphic warp."""
        return diffeomorphic.register(Volume(self.fine, grid_affine(self.fine.shape)))

    @cached_property
    def shifts(self) -> np.ndarray:
        """The warp's displacement, on the 2 mm grid."""
        return warp.displacement(self.velocity, FINE_SHAPE)

    @cached_property
    def mask(self) -> Volume:
        """The brain mask on the 2 mm grid: above one half inside the brain."""
        return Volume(brain_mask(self.fine), grid_affine(FINE_SHAPE))

    def brain_on(self, scan: Volume) -> np.ndarray:
        """Resample the brain mask to a grid in the scanner's space."""
        return self.mask.moved(self.to_scanner).on_grid(scan.voxels.shape, scan.affine) > 0.5

    @property
    def brain(self) -> Volume:
        """The raw voxels within the brain mask."""
        part = self.raw.cropped_to(self.mask.voxels > 0.5, self.to_scanner @ self.mask.affine)
        return Volume(part.voxels * self.brain_on(part), part.affine)

    @cached_property
    def stripped(self) -> Head:
        """The skull-stripped scan. Its pose and bias field are refitted to the brain alone."""
        brain = self.brain
        return Head(brain, affine.polish(brain, self.to_scanner))

    def resample(self, shape: Shape, velocity: np.ndarray | None = None) -> np.ndarray:
        """Resample the corrected scan to the template's grid, in one interpolation."""
        grid = grid_affine(shape)
        source = self.aligned.for_voxels_of(warp.voxel_mm(shape))
        if velocity is None:
            return np.clip(source.on_grid(shape, grid) * self.gain.on_grid(shape, grid), 0, 1)
        points = grid_points(shape, grid) + warp.displacement(velocity, shape)
        gain = self.gain.on_grid(source.voxels.shape, source.affine)
        return np.clip(Volume(source.voxels * gain, source.affine).at(points), 0, 1)


def brain_mask(head: np.ndarray) -> np.ndarray:
    """Segment the brain: its tissue, with the CSF that the tissue encloses.

    `head` is bias-corrected and on the 2 mm grid. The result is above one half inside the brain.
    The template says roughly where the brain is. The scan's own dark rim of CSF and bone gives the
    edge, so the mask is the same whatever lies beyond that rim, and whether or not it was stripped.
    """
    distance = anatomy.distance_on(FINE_SHAPE)
    deep = distance < _SURELY_BRAIN
    tissue = (head > 0.7 * grey_level(head)) & (head < 1.2 * WHITE_LEVEL)
    # Thin bridges to the dura, the eyes and the neck break here.
    core = (filters.gaussian(tissue | deep, _OPENING_SIGMA) > 0.75) & (distance < 0)
    components, _ = ndimage.label(core | deep)
    brain = components == components[deep][0]

    # In a blurred scan the rim is no darker than grey matter, but still darker than both its sides.
    rim = head < filters.gaussian(np.minimum(head, WHITE_LEVEL), 1) - 0.01
    cortex = tissue & ~rim & (distance < _NEVER_BRAIN)
    for _ in range(_GROWTH):
        brain |= cortex & (filters.box(brain, 3) > 0.1)
    # This closes the sulci, and takes in the voxels that are only partly cortex.
    return filters.gaussian(filters.gaussian(brain, _CLOSING_SIGMA) > 0.25, _CLOSING_SIGMA)
