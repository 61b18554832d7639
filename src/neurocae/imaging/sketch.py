"""A coarse copy of a normalised scan's brain, by which it is compared with other scans."""

import math
from collections.abc import Sequence

import numpy as np
from skimage.measure import block_reduce

from neurocae.imaging.normalised import Normalised
from neurocae.imaging.template import template_on_grid

_VOXELS = 40_000
_BRAIN_LEVEL = 0.15


def sketch_block(grid: Sequence[int]) -> int:
    """How many voxels along each axis make one of the sketch's."""
    return math.ceil((math.prod(grid) / _VOXELS) ** (1 / 3))


def sketch_of(scan: Normalised) -> np.ndarray:
    """Stored models' signatures are made from it, so a change needs a new model format."""
    block = sketch_block(scan.preview.shape)
    image = scan.preview
    if scan.head and scan.masked:  # A warp takes away the very shapes that tell people apart.
        image = scan.head.stripped.resample(image.shape)
    coarse = block_reduce(image, block, np.mean).astype(np.float16)
    if not scan.transform:
        return coarse.ravel()
    brain = template_on_grid(scan.volume.shape) > _BRAIN_LEVEL
    return coarse[block_reduce(brain, block, np.all)]
