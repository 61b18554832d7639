"""Quality control, by measures that the registration did not maximise."""

import numpy as np
from scipy import linalg, ndimage, stats
from scipy.spatial.transform import Rotation

from neurocae.imaging.anatomy import load_anatomy
from neurocae.imaging.tissue import WHITE_LEVEL

Measures = dict[str, float]

MIN_SMOOTHNESS = 0.2
MAX_VOXEL_MM = 6.5
MIN_COVERAGE = 0.95
SCALE_RANGE = (0.7, 1.25)
MAX_STRETCH = 1.45
MAX_RIM = 0.7
MIN_TISSUE_ORDER = 0.6

NOISE = "The image is noise, with no anatomy in it. Check that this is the right file."


def smoothness(voxels: np.ndarray) -> float:
    """The correlation of neighbouring voxels along the smoothest axis: near 0 for noise."""
    correlations = [0.0]
    for axis in range(3):
        lines = np.moveaxis(voxels, axis, 0)
        lines = lines[:, :: 1 + lines.shape[1] // 48, :: 1 + lines.shape[2] // 48].astype(float)
        if lines[1:].std() > 0 and lines[:-1].std() > 0:
            correlations.append(np.corrcoef(lines[1:].ravel(), lines[:-1].ravel())[0, 1])
    return float(max(correlations))


def measure(head: np.ndarray, to_scanner: np.ndarray) -> Measures:
    """`head` is registered and corrected, on the working grid, and NaN outside the scan."""
    regions = load_anatomy()
    seen = np.isfinite(head)
    head = np.nan_to_num(head) / WHITE_LEVEL
    steady = seen & ~regions.near_ventricles
    white, grey = head[steady & (regions.white > 0.8)], head[steady & (regions.grey > 0.8)]
    rim = head[seen & regions.vault & (regions.distance > 0) & (regions.distance < 5)]
    scalp = head[seen & regions.vault & (regions.distance > 8) & (regions.distance < 20)]
    rotation, stretch = linalg.polar(to_scanner[:3, :3])
    scales = np.linalg.eigvalsh(stretch)
    present = seen & (ndimage.maximum_filter(head, 3) > 0.15)
    order = 0.5
    if white.size and grey.size:
        order = stats.mannwhitneyu(white, grey).statistic / (white.size * grey.size)
    measures = {
        "coverage": present[regions.brain & ~regions.near_ventricles].mean(),
        "scale": np.cbrt(scales.prod()),
        "stretch": scales.max() / scales.min(),
        "tilt": np.degrees(Rotation.from_matrix(rotation).magnitude()),
        "tissue_order": order,
        "rim": np.median(rim) if rim.size else 0,
        "scalp": np.percentile(scalp, 80) if scalp.size else 0,
    }
    return {name: float(value) for name, value in measures.items()}


def verdict(measures: Measures) -> str:
    """Why the scan is unusable, or nothing."""
    if measures["smoothness"] < MIN_SMOOTHNESS:
        return NOISE
    if measures["tissue_order"] < MIN_TISSUE_ORDER or measures["rim"] > MAX_RIM:
        return "The image does not look like a T1-weighted head. Check the scan."
    if measures["coverage"] < MIN_COVERAGE:
        return "Part of the brain is cut off. Use a scan of the whole head."
    if not SCALE_RANGE[0] < measures["scale"] < SCALE_RANGE[1] or measures["stretch"] > MAX_STRETCH:
        return "The registration failed. Check the voxel size and orientation in the header."
    return ""
