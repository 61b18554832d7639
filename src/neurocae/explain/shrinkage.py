"""The shrinkage simulation of Oh et al. 2019: which lost tissue makes a control look ill."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from skimage.segmentation import slic
from torch import Tensor

from neurocae.explain.scores import batch_size

# For intensities in [0, 1]: segments follow the tissue, but stay blobs.
_COMPACTNESS = 0.3


def supervoxels(volume: np.ndarray, spacing: Sequence[float], count: int) -> np.ndarray:
    relative = np.divide(spacing, min(spacing))
    return slic(volume, count, compactness=_COMPACTNESS, spacing=relative, channel_axis=None)


def overturning(
    scorer: Callable[[Tensor], Tensor], scan: Tensor, segments: np.ndarray, target: int
) -> np.ndarray:
    """The voxels of each segment whose loss alone gives the scan (1 × grid) the class `target`."""
    labels = torch.from_numpy(segments).to(scan.device)
    with_tissue = labels[scan[0] > 0].unique()
    found = torch.zeros_like(labels, dtype=torch.bool)
    with torch.no_grad():
        for group in with_tissue.split(batch_size(scan)):
            lost = labels == group.view(-1, 1, 1, 1)
            decided = scorer(scan * ~lost.unsqueeze(1)).argmax(dim=1)
            found |= lost[decided == target].any(dim=0)
    return found.cpu().numpy()
