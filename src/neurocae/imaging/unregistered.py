"""`registration: none`: scans, slabs or grey-matter maps that already share a grid."""

import nibabel as nib
import numpy as np
from scipy import ndimage

from neurocae.config.schema import Preprocess
from neurocae.imaging import intensity, mp2rage, quality
from neurocae.imaging.head import Head
from neurocae.imaging.measures import measure, smoothness
from neurocae.imaging.normalised import Normalised
from neurocae.imaging.reading import Scan
from neurocae.imaging.tissue import GREY_MATTER_LEVEL, grey_matter
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError

BRIGHT_LEVEL = 0.9

_WHOLE_BRAIN_MM, _HEMISPHERES_MM = 135, 100
# Modulation takes a probability above 1, but not far. An 8-bit map may lack its scale factor.
_LARGEST_MODULATED, _LARGEST_BYTE = 10, 255


def unregistered(scan: Scan, settings: Preprocess, content_hash: str) -> Normalised:
    given, head = Volume(scan.voxels, scan.affine), None
    measures = {"voxel_mm": float(given.spacing.max())}
    if ready_made := is_grey_matter_map(given):
        volume = preview = _as_grey_matter(scan.voxels, settings)
    else:
        if _holds_a_brain(given):
            mp2rage.clear_noisy_air(given)
        t1 = intensity.rescaled(given)
        if settings.brain_mask and (found := _whole_head(t1)):
            head, measures = found
            t1 = intensity.rescaled(Volume(t1.voxels * head.brain_on(t1), t1.affine))
        preview = np.minimum(t1.voxels * BRIGHT_LEVEL, 1)
        volume = grey_matter(preview) if settings.input == "grey_matter" else preview
    measures = {"smoothness": smoothness(preview), "blank_mm": _blank_mm(preview, given)} | measures
    return Normalised(
        volume=volume,
        affine=scan.affine,
        reason=quality.verdict(measures),
        measures=quality.with_quality(measures),
        skull_stripped=False,
        content_hash=content_hash,
        preview=preview,
        transform=None,
        stored_affine=scan.stored_affine,
        head=head,
        ready_made=ready_made,
    )


def is_grey_matter_map(scan: Volume) -> bool:
    """Nothing lies around a map, and it is next to nothing in the white matter.

    A T1 brain is at its brightest there, whatever the range of its values.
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
    filled = [ndimage.binary_fill_holes(one > 0.2) for one in slices]
    depth = np.array([ndimage.distance_transform_edt(np.pad(it, 1), millimetres) for it in filled])
    depth = depth[:, 1:-1, 1:-1]
    # Below the cortex, and short of the ventricles.
    if np.count_nonzero(within := (depth > 12) & (depth < 32)) < 100:
        return False
    dark, bright = np.percentile(slices[within], [30, 95])
    curvature = np.abs(ndimage.correlate1d(slices, [-1, 2, -1], axis=1))[within].mean()
    # Smoothing spreads the cortex into the white matter, and leaves no detail.
    smoothed = curvature * (2 / millimetres[0]) ** 2 < 0.03 and top < _LARGEST_MODULATED
    return bool(dark < (0.55 if smoothed else 0.3) * bright)


def _as_grey_matter(voxels: np.ndarray, settings: Preprocess) -> np.ndarray:
    """Every map gets the same factor, so that its total stays its amount of grey matter."""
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


def _holds_a_brain(scan: Volume) -> bool:
    extent = scan.spacing * scan.voxels.shape
    return bool(extent.min() >= _WHOLE_BRAIN_MM and extent.max() <= quality.MAX_EXTENT_MM)


def _whole_head(t1: Volume) -> tuple[Head, dict[str, float]] | None:
    """Registered only to find its brain, with its measures. None for a slab, or for no T1 brain."""
    if not _holds_a_brain(t1):
        return None
    head = Head.register(t1)
    measures = measure(head)
    return (head, measures) if quality.shows_a_t1_brain(measures) else None


def _blank_mm(voxels: np.ndarray, grid: Volume) -> float:
    """Of empty slices that have full ones on both sides, along the worst axis."""
    tissue, gaps = voxels > 0.1, []
    for axis, millimetres in enumerate(nib.affines.voxel_sizes(grid.affine)):
        area = np.count_nonzero(tissue, axis=tuple({0, 1, 2} - {axis}))
        around = np.minimum(np.maximum.accumulate(area), np.maximum.accumulate(area[::-1])[::-1])
        gaps.append(millimetres * np.sum((area < 0.02 * around) & (around > 0.25 * area.max())))
    return float(max(gaps))
