"""A coarse copy of a normalised scan's brain, by which it is compared with other scans."""

import math

import numpy as np
from skimage.measure import block_reduce

from neurocae.imaging.normalise import Normalised
from neurocae.imaging.template import template_on_grid

_VOXELS = 40_000
_BRAIN_LEVEL = 0.15


def sketch_of(scan: Normalised) -> np.ndarray:
    """Stored models' signatures are made from it, so a change needs a new model format."""
    block = math.ceil((scan.preview.size / _VOXELS) ** (1 / 3))
    coarse = block_reduce(scan.preview, block, np.mean).astype(np.float16)
    if not scan.transform:
        return coarse.ravel()
    brain = template_on_grid(scan.volume.shape) > _BRAIN_LEVEL
    return coarse[block_reduce(brain, block, np.all)]
