"""Which voxels of a registered head are brain: its tissue, with the CSF that the tissue encloses.

The template says roughly where the brain is. The scan's own dark rim of CSF and bone gives the
edge, so the mask is the same whatever lies beyond that rim, and whether or not it was stripped.
"""

import numpy as np
from scipy import ndimage

from neurocae.imaging import anatomy, filters, warp
from neurocae.imaging.tissue import WHITE_LEVEL, grey_level

SHAPE = warp.box_shape(2)

# Millimetres from the template's surface.
_SURELY_BRAIN, _NEVER_BRAIN = -10, 6
# In voxels.
_OPENING_SIGMA, _GROWTH, _CLOSING_SIGMA = 1.2, 2, 1.5


def brain_mask(head: np.ndarray) -> np.ndarray:
    """Above one half inside the brain. `head` is corrected for bias, on the grid of SHAPE."""
    distance = anatomy.distance_on(SHAPE)
    deep = distance < _SURELY_BRAIN
    tissue = (head > 0.7 * grey_level(head)) & (head < 1.2 * WHITE_LEVEL)
    # Thin bridges to the dura, the eyes and the neck break here.
    core = (filters.gaussian(tissue | deep, _OPENING_SIGMA) > 0.75) & (distance < 0)
    parts, _ = ndimage.label(core | deep)
    brain = parts == parts[deep][0]

    # In a blurred scan the rim is no darker than grey matter, but still darker than both its sides.
    rim = head < filters.gaussian(np.minimum(head, WHITE_LEVEL), 1) - 0.01
    cortex = tissue & ~rim & (distance < _NEVER_BRAIN)
    for _ in range(_GROWTH):
        brain |= cortex & (filters.box(brain, 3) > 0.1)
    # This closes the sulci, and takes in the voxels that are only partly cortex.
    return filters.gaussian(filters.gaussian(brain, _CLOSING_SIGMA) > 0.25, _CLOSING_SIGMA)
