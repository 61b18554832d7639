"""Class saliency as in Oh et al. 2019: the size of the class score's gradient, smoothed."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

# The paper's filter is 9 voxels wide on its grid; we keep its width in millimetres.
FILTER_MM = np.array([13.5, 12.15, 13.5])


def absolute_gradient(scorer: Callable[[Tensor], Tensor], scans: Tensor, target: int) -> np.ndarray:
    """Summed over the batch. Scores of an evaluated network do not depend on each other."""
    scans = scans.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(scorer(scans)[:, target].sum(), scans)
    return gradient.abs().sum(dim=(0, 1)).cpu().numpy()


def smooth_and_normalise(total: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """The filter is linear, so smoothing the sum equals summing the smoothed maps."""
    widths = 2 * np.floor(FILTER_MM / spacing / 2).astype(int) + 1  # Odd: an even one would shift.
    smooth = ndimage.uniform_filter(total, widths).clip(min=0)
    return smooth / smooth.max() if smooth.max() > 0 else smooth
