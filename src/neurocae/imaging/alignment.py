"""How far a scan that nobody registered lies from the others: a network compares voxel by voxel."""

import numpy as np
from scipy import ndimage

from neurocae.imaging.interpolation import trilinear
from neurocae.imaging.volume import Volume, grid_points

_LIMIT_MM = 2.5
_FWHM_MM, _STEPS = 8, 6
# Through a thin slab, a shift looks much like another person's anatomy, and so counts for less.
_THIN_MM, _THROUGH_A_SLAB = 40, 0.6


class MeanScan:
    def __init__(self, voxels: np.ndarray, spacing: np.ndarray) -> None:
        self._affine = np.diag([*spacing, 1])
        self._limit_mm = max(_LIMIT_MM, 1.25 * min(spacing))
        self._weights = np.where(spacing * voxels.shape < _THIN_MM, _THROUGH_A_SLAB, 1)[:, None]
        mean = self._blurred(voxels)
        self._spacing, inside = mean.spacing, mean.voxels > 0.1 * mean.voxels.max()
        self._index = np.array(np.nonzero(inside), np.float32)
        places = grid_points(inside.shape, mean.affine)[:, inside]
        places -= places.mean(axis=1, keepdims=True)
        # Three shifts and three turns, each of which moves a typical point by a millimetre.
        motions = [np.broadcast_to(axis[:, None], places.shape) for axis in np.eye(3)]
        motions += [np.cross(axis, places, axisb=0, axisc=0) for axis in np.eye(3)]
        self._motions = np.array([motion / max(_typical(motion), 1e-6) for motion in motions])
        slopes = [
            ndimage.correlate1d(mean.voxels, [-1, 0, 1], axis, mode="nearest")[inside] / (2 * mm)
            for axis, mm in enumerate(mean.spacing)
        ]
        changes = (self._motions * slopes).sum(axis=1)
        rows = np.vstack([changes, mean.voxels[inside], np.ones(inside.sum())])
        # A motion that hardly changes the image, as through a thin slab, counts as none.
        ridge = np.diag([0.1 * np.square(changes).sum(axis=1).max()] * 6 + [0, 0])
        self._solution = np.linalg.pinv(rows @ rows.T + ridge) @ rows
        self._pull = (np.linalg.pinv(rows @ rows.T + ridge) @ ridge)[:6, :6]

    def objection(self, voxels: np.ndarray) -> str:
        """Why a scan on the same grid cannot be used, or nothing."""
        if (millimetres := self.offset_mm(voxels)) <= self._limit_mm:
            return ""
        return (
            f"The scan lies {millimetres:.1f} mm from the other scans' mean, by a shift or a turn. "
            "Align it as they were, or let preprocess.registration do so."
        )

    def offset_mm(self, voxels: np.ndarray) -> float:
        """How far the best rigid motion moves a typical point, by Gauss-Newton steps."""
        scan, amounts = self._blurred(voxels).voxels, np.zeros(6)
        for _ in range(_STEPS):
            shifts = np.tensordot(amounts, self._motions, 1) / self._spacing[:, None]
            *step, gain, _ = self._solution @ trilinear(scan[None], self._index + shifts)[0]
            amounts -= np.array(step) / max(gain, 0.1) + self._pull @ amounts
        return _typical(self._weights * np.tensordot(amounts, self._motions, 1))

    def _blurred(self, voxels: np.ndarray) -> Volume:
        return (
            Volume(voxels.astype(np.float32), self._affine)
            .binned(_FWHM_MM / 2)
            .blurred_to(_FWHM_MM)
        )


def _typical(shifts: np.ndarray) -> float:
    return float(np.sqrt(np.square(shifts).sum(axis=0).mean()))
