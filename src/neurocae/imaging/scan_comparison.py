"""Comparison between scans: a low-resolution sketch of each, and its offset from their mean."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from skimage.measure import block_reduce

from neurocae.imaging.filters import trilinear
from neurocae.imaging.normalise import Normalised
from neurocae.imaging.template import template_on_grid
from neurocae.imaging.volume import Volume, grid_points

_VOXELS = 40_000
_BRAIN_LEVEL = 0.15

_LIMIT_MM = 2.5
_FWHM_MM, _STEPS = 8, 6
# Through a thin slab, a shift looks much like another person's anatomy, and so counts for less.
_THIN_MM, _THIN_AXIS_WEIGHT = 40, 0.6


def sketch_block(grid: Sequence[int]) -> int:
    """Return the factor by which a volume on this grid is downsampled to its sketch."""
    return math.ceil((math.prod(grid) / _VOXELS) ** (1 / 3))


def sketch_of(scan: Normalised) -> np.ndarray:
    """Return a low-resolution copy of the scan's brain, as a flat array.

    Stored models' signatures are made from it, so a change needs a new model format.
    """
    block = sketch_block(scan.preview.shape)
    image = scan.preview
    if scan.head and scan.masked:  # A warp takes away the very shapes that tell people apart.
        image = scan.head.stripped.resample(image.shape)
    coarse = block_reduce(image, block, np.mean).astype(np.float16)
    if not scan.transform:
        return coarse.ravel()
    brain = template_on_grid(scan.volume.shape) > _BRAIN_LEVEL
    return coarse[block_reduce(brain, block, np.all)]


class MeanScan:
    """The mean of unregistered scans, against which one scan's misalignment is measured.

    A network compares voxel by voxel, so scans that skip registration must be aligned already.
    """

    def __init__(self, voxels: np.ndarray, spacing: np.ndarray) -> None:
        self._affine = np.diag([*spacing, 1])
        self._limit_mm = max(_LIMIT_MM, 1.25 * min(spacing))
        self._weights = np.where(spacing * voxels.shape < _THIN_MM, _THIN_AXIS_WEIGHT, 1)[:, None]
        mean = self._blurred(voxels)
        self._spacing, inside = mean.spacing, mean.voxels > 0.1 * mean.voxels.max()
        self._index = np.array(np.nonzero(inside), np.float32)
        points = grid_points(inside.shape, mean.affine)[:, inside]
        points -= points.mean(axis=1, keepdims=True)
        # Three translations and three rotations, each with an RMS displacement of a millimetre.
        motions = [np.broadcast_to(axis[:, None], points.shape) for axis in np.eye(3)]
        motions += [np.cross(axis, points, axisb=0, axisc=0) for axis in np.eye(3)]
        self._motions = np.array([motion / max(_rms(motion), 1e-6) for motion in motions])
        slopes = [
            ndimage.correlate1d(mean.voxels, [-1, 0, 1], axis, mode="nearest")[inside] / (2 * mm)
            for axis, mm in enumerate(mean.spacing)
        ]
        jacobian = (self._motions * slopes).sum(axis=1)
        rows = np.vstack([jacobian, mean.voxels[inside], np.ones(inside.sum())])
        # A motion that hardly changes the image, as through a thin slab, counts as none.
        ridge = np.diag([0.1 * np.square(jacobian).sum(axis=1).max()] * 6 + [0, 0])
        self._solution = np.linalg.pinv(rows @ rows.T + ridge) @ rows
        self._shrinkage = (np.linalg.pinv(rows @ rows.T + ridge) @ ridge)[:6, :6]

    def rejection_reason(self, voxels: np.ndarray) -> str:
        """Return why a scan on the same grid is too misaligned to use, or an empty string."""
        if (millimetres := self.offset_mm(voxels)) <= self._limit_mm:
            return ""
        return (
            f"The scan lies {millimetres:.1f} mm from the other scans' mean, by translation or "
            "rotation. Align it as they were, or let preprocess.registration do so."
        )

    def offset_mm(self, voxels: np.ndarray) -> float:
        """Return the RMS displacement of the best rigid fit, found by Gauss-Newton steps."""
        scan, parameters = self._blurred(voxels).voxels, np.zeros(6)
        for _ in range(_STEPS):
            shifts = np.tensordot(parameters, self._motions, 1) / self._spacing[:, None]
            *step, gain, _ = self._solution @ trilinear(scan[None], self._index + shifts)[0]
            parameters -= np.array(step) / max(gain, 0.1) + self._shrinkage @ parameters
        return _rms(self._weights * np.tensordot(parameters, self._motions, 1))

    def _blurred(self, voxels: np.ndarray) -> Volume:
        return (
            Volume(voxels.astype(np.float32), self._affine)
            .binned(_FWHM_MM / 2)
            .blurred_to(_FWHM_MM)
        )


def _rms(shifts: np.ndarray) -> float:
    return float(np.sqrt(np.square(shifts).sum(axis=0).mean()))
