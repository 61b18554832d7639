"""Background removal for MP2RAGE's UNI image, which has mid-grey noise where there is no signal."""

import numpy as np
from scipy import ndimage

from neurocae.imaging import affine, anatomy, filters, intensity
from neurocae.imaging.intensity import faces_of, sample_of
from neurocae.imaging.volume import Volume

_SPARED_MM = 3


def remove_background_noise(scan: Volume) -> None:
    """Set noisy air and bone to the darkest intensity, in place. Other scans are unchanged."""
    low, top = np.percentile(sample_of(scan.voxels), [0.1, 99])
    if min(scan.voxels.shape) < 32 or np.median(faces_of(scan.voxels)) - low <= 0.25 * (top - low):
        return
    # An edge is smooth along some axis, and noise along none.
    roughness = np.min([_roughness(scan.voxels, axis) for axis in range(3)], axis=0)
    if not (air_roughness := np.median(faces_of(roughness))) > 0.1 * (top - low):
        return
    noisy = filters.gaussian(roughness > 0.7 * air_roughness, 1.5) > 0.25
    if noisy.mean() > 0.95:  # Noise alone, as quality control will say.
        return
    # Folded cortex is rough too. What is left of the head shows where the brain lies.
    rest = Volume(np.where(noisy, np.float32(low), scan.voxels), scan.affine)
    to_scanner = affine.register(intensity.rescaled(rest))
    distance = Volume(anatomy.load_anatomy().distance, to_scanner @ anatomy.AFFINE)
    outside = distance.on_grid(noisy.shape, scan.affine, outside=99) > _SPARED_MM
    scan.voxels[noisy & outside] = low


def _roughness(voxels: np.ndarray, axis: int) -> np.ndarray:
    return ndimage.uniform_filter(np.abs(ndimage.correlate1d(voxels, [-1, 2, -1], axis)), 5)
