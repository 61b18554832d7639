"""A scan's picture for quality control: three slices, with the outline of what counts as brain."""

import io

import nibabel as nib
import numpy as np
from PIL import Image
from scipy import ndimage

from neurocae.imaging.normalise import Normalised
from neurocae.imaging.template import template_on_grid

_HEIGHT = 168
_OUTLINE = (255, 80, 60)
# Off the midline, through the hippocampus, through the ventricles; as fractions of the MNI box.
_CUTS = (0.37, 0.5, 0.48)


def overlay_jpeg(scan: Normalised) -> bytes:
    """Draw the head with its own brain mask where one was applied, else with the template's."""
    if scan.head and scan.masked:
        return _draw(scan.head.fine, scan.head.mask.affine, scan.head.mask.voxels)
    brain = template_on_grid(scan.volume.shape) > 0.15 if scan.transform else None
    return _draw(scan.preview, scan.affine, brain)


def _draw(volume: np.ndarray, affine: np.ndarray, brain: np.ndarray | None) -> bytes:
    extent = nib.affines.voxel_sizes(affine) * volume.shape
    panels = []
    for axis, cut in enumerate(_CUTS):
        width, height = np.maximum(np.delete(extent, axis) / extent.max() * _HEIGHT, 1).astype(int)
        index = int(volume.shape[axis] * cut)
        grey = _slice(volume, axis, index, (width, height))
        panel = np.repeat((grey.clip(0, 1) * 255).astype(np.uint8)[..., None], 3, axis=2)
        if brain is not None:
            inside = ndimage.binary_fill_holes(_slice(brain, axis, index, (width, height)) > 0.5)
            panel[inside & ~ndimage.binary_erosion(inside)] = _OUTLINE
        above = (_HEIGHT - height) // 2
        panels.append(np.pad(panel, ((above, _HEIGHT - height - above), (2, 2), (0, 0))))
    picture = io.BytesIO()
    Image.fromarray(np.hstack(panels)).save(picture, "JPEG", quality=70, subsampling=0)
    return picture.getvalue()


def _slice(volume: np.ndarray, axis: int, index: int, size: tuple[int, int]) -> np.ndarray:
    plane = np.rot90(volume.take(index, axis)).astype(np.float32)
    return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR))
