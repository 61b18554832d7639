"""Which atlas regions a map falls in."""

import re

import numpy as np
import pandas as pd
from scipy import ndimage

from neurocae.imaging.atlas import load_atlas

# Maps are smoothed over 13 mm, so a smaller nucleus would only echo its neighbours.
SMALLEST_REGION_ML = 1.0


def rank_regions(saliency: np.ndarray, affine: np.ndarray, *, sides: bool = True) -> pd.DataFrame:
    """`region, score`, best first. The score is the map's mean there, so size gives no edge.

    Without `sides`, left and right count as one: a network that learnt from flips mixes them up.
    """
    atlas = load_atlas()
    voxels = np.nonzero(atlas.labels)
    to_map = np.linalg.inv(affine) @ atlas.affine
    values = ndimage.map_coordinates(
        saliency, to_map[:3, :3] @ voxels + to_map[:3, 3:], order=1, mode="nearest"
    )
    labels = pd.Series(values).groupby(atlas.labels[voxels]).agg(["sum", "size"])
    names = labels.index.map(lambda label: re.sub(r"Thal_\w+_", "Thalamus_", atlas.names[label]))
    if not sides:
        names = names.str.replace(r"_[LR]$", "", regex=True)
    regions = labels.groupby(names).sum()
    regions = regions[
        regions["size"] * abs(np.linalg.det(atlas.affine)) >= SMALLEST_REGION_ML * 1e3
    ]
    score = (regions["sum"] / regions["size"]).astype(float).round(4)
    ranked = score.sort_values(ascending=False, kind="stable")
    return pd.DataFrame({"region": ranked.index, "score": ranked.array})
