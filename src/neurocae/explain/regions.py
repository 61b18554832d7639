"""Rank atlas regions by their saliency."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import ndimage

from neurocae.imaging.template import load_atlas

# Maps are smoothed over 13 mm, so a smaller nucleus would only echo its neighbours.
SMALLEST_REGION_ML = 1.0
# For the same reason, every seventh of the atlas's 1 mm voxels gives much the same means.
_STRIDE = 7


def rank_regions(saliency: np.ndarray, affine: np.ndarray, *, sides: bool = True) -> pd.DataFrame:
    """Tabulate `region, score`, highest first. The score is a mean, so size does not matter.

    Without `sides`, left and right are merged, as some networks do not distinguish them.
    """
    voxels, names = _labelled_voxels(sides)
    to_map = np.linalg.inv(affine) @ load_atlas().affine
    values = ndimage.map_coordinates(
        saliency, to_map[:3, :3] @ voxels + to_map[:3, 3:], order=1, mode="nearest"
    )
    score = pd.Series(values).groupby(names).mean().astype(float).round(4)
    ranked = score.sort_values(ascending=False, kind="stable")
    return pd.DataFrame({"region": ranked.index, "score": ranked.array})


@cache
def _labelled_voxels(sides: bool) -> tuple[np.ndarray, np.ndarray]:
    """Give a sample of the atlas's voxel indices (3 × voxels), and each one's region."""
    atlas = load_atlas()
    names = pd.Series(atlas.names).str.replace(r"Thal_\w+_", "Thalamus_", regex=True)
    if not sides:
        names = names.str.replace(r"_[LR]$", "", regex=True)
    voxels = np.nonzero(atlas.labels)
    labels = pd.Series(atlas.labels[voxels].astype(int))
    sizes = labels.value_counts().groupby(names).sum() * abs(np.linalg.det(atlas.affine))
    large = names[names.map(sizes) >= SMALLEST_REGION_ML * 1e3]
    kept = labels[labels.isin(large.index)][::_STRIDE]
    return np.array(voxels)[:, kept.index], kept.map(large).to_numpy()
