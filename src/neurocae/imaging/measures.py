"""What quality control measures: none of it is what the registration maximised."""

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from neurocae.imaging.anatomy import load_anatomy
from neurocae.imaging.artefacts import measure_artefacts
from neurocae.imaging.head import Head
from neurocae.imaging.tissue import WHITE_LEVEL

type Measures = dict[str, float]


def measure(scan: Head) -> Measures:
    regions, raw = load_anatomy(), scan.raw
    seen = np.isfinite(scan.coarse)
    head = np.nan_to_num(scan.coarse) * scan.gain.voxels / WHITE_LEVEL
    rotation, stretch = linalg.polar(scan.to_scanner[:3, :3])
    scales = np.linalg.eigvalsh(stretch)
    # Padding is blank where fluid is only dark.
    present = seen & (ndimage.maximum_filter(head, 3) > 0.02)
    # Skulls differ in thickness, so the darkest spot nearby stands for the rim.
    darkest = ndimage.minimum_filter(np.where(seen, head, np.inf), 3)
    beside = seen & regions.vault & (regions.distance > 1.5) & (regions.distance < 4.5)
    around = (regions.distance > 6) & (regions.distance < 18) & seen
    order, contrast = _white_against_grey(head, present)
    measures = {
        "tissue_order": order,
        "tissue_contrast": contrast,
        "coverage": present[(regions.grey + regions.white > 0.5) & ~regions.near_ventricles].mean(),
        "rim": np.median(darkest[beside]) if beside.any() else 0,
        "scalp": np.percentile(head[around], 75) if around.any() else 0,
        "scale": np.cbrt(scales.prod()),
        "stretch": scales.max() / scales.min(),
        "tilt": np.degrees(Rotation.from_matrix(rotation).magnitude()),
        "voxel_mm": raw.spacing.max(),
        "smoothness": smoothness(raw.voxels),
    }
    return {name: float(value) for name, value in measures.items()} | measure_artefacts(scan)


def _white_against_grey(head: np.ndarray, present: np.ndarray) -> tuple[float, float]:
    """How often, and by how much, the template's white matter is brighter than its grey matter.

    Voxels are compared at equal depth, or any object with a bright middle would pass.
    """
    regions = load_anatomy()
    steady = present & ~regions.near_ventricles
    orders, contrasts = [], []
    for depth in range(6, 27, 3):
        layer = steady & (regions.distance <= -depth) & (regions.distance > -depth - 3)
        white, grey = (head[layer & (tissue > 0.7)] for tissue in (regions.white, regions.grey))
        if min(white.size, grey.size) >= 30:
            orders.append(_share_brighter(white, grey))
            contrasts.append(np.median(white) - np.median(grey))
    return (float(np.mean(orders)), float(np.mean(contrasts))) if orders else (0.5, 0.0)


def _share_brighter(first: np.ndarray, second: np.ndarray) -> float:
    """Among all pairs of one voxel from each; a tie counts half."""
    ordered = np.sort(second)
    beaten = np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")
    return float(beaten.mean() / (2 * second.size))


def smoothness(voxels: np.ndarray) -> float:
    """The correlation of neighbouring voxels along the smoothest axis: near 0 for noise."""
    correlations = [0.0]
    for axis in range(3):
        lines = np.moveaxis(voxels, axis, 0)
        lines = lines[:, :: 1 + lines.shape[1] // 48, :: 1 + lines.shape[2] // 48].astype(float)
        if lines[1:].std() > 0 and lines[:-1].std() > 0:
            correlations.append(np.corrcoef(lines[1:].ravel(), lines[:-1].ravel())[0, 1])
    return float(max(correlations))
