"""Grey-matter maps that another tool has made: telling them from T1 images, and scaling them."""

import numpy as np
from scipy import ndimage

from neurocae.config.schema import Preprocess
from neurocae.imaging.tissue import GREY_MATTER_LEVEL
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError

_HEMISPHERES_MM = 100
# Modulation takes a probability above 1, but not far. An 8-bit map may lack its scale factor.
_LARGEST_MODULATED, _LARGEST_BYTE = 10, 255


def is_grey_matter_map(scan: Volume) -> bool:
    """Whether the image is a grey-matter map: empty around the brain and in the white matter.

    A T1 brain is at its brightest in the white matter, whatever the range of its values.
    """
    extent = scan.spacing * scan.voxels.shape
    small = scan.binned(2.4)
    top = np.percentile(small.voxels, 99.5)
    if np.sort(extent)[1] < _HEMISPHERES_MM or not -0.1 * top < small.voxels.min() < 0.01 * top:
        return False
    # Slices through the thinnest axis, so that a slab's white matter is enclosed too.
    slices = np.moveaxis(small.voxels / top, extent.argmin(), 0)
    slices = slices[len(slices) // 4 : -(len(slices) // 4) or None : 1 + len(slices) // 20]
    millimetres = np.delete(small.spacing, extent.argmin())
    filled = [ndimage.binary_fill_holes(plane > 0.2) for plane in slices]
    depth = np.array(
        [ndimage.distance_transform_edt(np.pad(mask, 1), millimetres) for mask in filled]
    )
    depth = depth[:, 1:-1, 1:-1]
    # Below the cortex, and short of the ventricles.
    if np.count_nonzero(within := (depth > 12) & (depth < 32)) < 100:
        return False
    dark, bright = np.percentile(slices[within], [30, 95])
    curvature = np.abs(ndimage.correlate1d(slices, [-1, 2, -1], axis=1))[within].mean()
    # Smoothing spreads the cortex into the white matter, and leaves no detail.
    smoothed = curvature * (2 / millimetres[0]) ** 2 < 0.03 and top < _LARGEST_MODULATED
    return bool(dark < (0.55 if smoothed else 0.3) * bright)


def as_grey_matter(voxels: np.ndarray, settings: Preprocess) -> np.ndarray:
    """Scale a grey-matter map by a fixed factor, so that its sum stays its amount of tissue."""
    if settings.input != "grey_matter":
        raise ScanRejectedError(
            "The image is a grey-matter map, not a T1 scan. To train on such maps, set "
            "preprocess.input=grey_matter."
        )
    top = np.percentile(voxels[voxels > 0], 99)
    if top > _LARGEST_BYTE:
        raise ScanRejectedError(
            "The image is a grey-matter map whose scale is unknown. Save it with 1 for pure grey "
            "matter."
        )
    pure = _LARGEST_BYTE if top > _LARGEST_MODULATED else 1
    return np.clip(voxels * (GREY_MATTER_LEVEL / pure), 0, 1)
