"""A 3D image with its affine, and the ways to smooth and resample it."""

from dataclasses import dataclass

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from neurocae.imaging.filters import trilinear
from neurocae.imaging.template import Shape

FWHM_PER_SIGMA = 2.355


@dataclass(frozen=True)
class Volume:
    """A 3D array and the affine from its indices to millimetres."""

    voxels: np.ndarray
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    def moved(self, matrix: np.ndarray) -> Volume:
        """Return the same voxels, in the space that `matrix` maps this one to."""
        return Volume(self.voxels, matrix @ self.affine)

    def cropped_to(self, region: np.ndarray, affine: np.ndarray, margin_mm: float = 10) -> Volume:
        """Crop to the box around a region of another grid; keep all if it lies elsewhere."""
        points = np.argwhere(region[::2, ::2, ::2]) * 2
        index = nib.affines.apply_affine(np.linalg.inv(self.affine) @ affine, points)
        margin = margin_mm / self.spacing
        low = np.maximum(index.min(axis=0) - margin, 0).astype(int)
        high = np.minimum(index.max(axis=0) + margin + 1, self.voxels.shape).astype(int)
        if (high - low < 2).any():
            return self
        box = tuple(map(slice, low, high, strict=True))
        return Volume(self.voxels[box], self.affine @ nib.affines.from_matvec(np.eye(3), low))

    def binned(self, millimetres: float) -> Volume:
        """Downsample cheaply, by averaging blocks of whole voxels up to this size."""
        voxels, affine = self.voxels, self.affine
        for axis, side in enumerate(self.spacing):
            factor = min(int(millimetres / side + 0.01), voxels.shape[axis] // 2)
            if factor > 1:
                end = voxels.shape[axis] // factor * factor
                before = (slice(None),) * axis
                slices = [voxels[(*before, slice(first, end, factor))] for first in range(factor)]
                voxels = sum(slices[1:], slices[0]) / np.float32(factor)
                step = np.eye(4)
                step[axis, axis], step[axis, 3] = factor, (factor - 1) / 2
                affine = affine @ step
        return Volume(voxels, affine)

    def blurred_to(self, fwhm: float) -> Volume:
        """Smooth to this FWHM in millimetres, counting the blur of its own voxels."""
        sigma = np.sqrt(np.maximum((fwhm / self.spacing) ** 2 - 1, 0)) / FWHM_PER_SIGMA
        sigma[sigma < 0.3] = 0  # such a kernel would leave the voxels almost as they are
        smooth = ndimage.gaussian_filter(self.voxels, sigma, mode="nearest", truncate=3)
        return Volume(smooth, self.affine)

    def for_voxels_of(self, millimetres: float) -> Volume:
        """Smooth so that sampling at this spacing does not alias."""
        return self.binned(millimetres / 2).blurred_to(millimetres)

    def at(self, points: np.ndarray, *, outside: float = 0.0) -> np.ndarray:
        """Interpolate trilinearly at points of shape (3, ...). Border voxels count in full."""
        inverse = np.linalg.inv(self.affine).astype(points.dtype)
        index = inverse[:3, :3] @ points.reshape(3, -1) + inverse[:3, 3:]
        return trilinear(self.voxels[None], index, outside=outside).reshape(points.shape[1:])

    def on_grid(self, shape: Shape, affine: np.ndarray, *, outside: float = 0.0) -> np.ndarray:
        """Interpolate as `at` does, at every voxel of a grid, without an array of coordinates."""
        # ITK orders axes the other way round.
        index = (np.linalg.inv(self.affine) @ affine)[[2, 1, 0]][:, [2, 1, 0, 3]]
        resampler = sitk.ResampleImageFilter()
        resampler.SetSize([int(side) for side in reversed(shape)])
        resampler.SetTransform(sitk.AffineTransform(index[:, :3].ravel(), index[:, 3]))
        resampler.SetInterpolator(sitk.sitkLinear)
        resampler.SetDefaultPixelValue(outside)
        return sitk.GetArrayFromImage(resampler.Execute(sitk.GetImageFromArray(self.voxels)))


def grid_points(shape: Shape, affine: np.ndarray) -> np.ndarray:
    """The position of every voxel, with shape (3, *shape)."""
    index = np.indices(shape, dtype=np.float32).reshape(3, -1)
    matrix = affine.astype(np.float32)
    return (matrix[:3, :3] @ index + matrix[:3, 3:]).reshape(3, *shape)
