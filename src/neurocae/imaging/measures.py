"""The measures that quality control judges a registered head by.

To add one, write a function of the `Head` and give it an entry in the dictionary in `measure`. Then
set its limit in `quality.CHECKS`.

Intensities are fractions of white matter's. No measure is what the registration maximised, so each
can tell when that has failed.
"""

import numpy as np
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from neurocae.imaging import anatomy, filters
from neurocae.imaging.anatomy import load_anatomy
from neurocae.imaging.head import Head
from neurocae.imaging.tissue import WHITE_LEVEL
from neurocae.imaging.volume import Volume, grid_points

_AIR_FROM_MM = 26
_LOWEST_CUT_MM = -45
_SLICES_AROUND = 15
# In standard deviations of a normal distribution.
_NORMAL_MAD, _NORMAL_10_TO_90 = 0.6745, 2.563

type Measures = dict[str, float]


def measure(head: Head) -> Measures:
    """Compute every quality measure of a registered head."""
    regions = load_anatomy()
    # On the working grid of `regions`, bias-corrected, with white matter at 1.
    image = np.nan_to_num(head.coarse) * head.gain.voxels / WHITE_LEVEL
    in_view = np.isfinite(head.coarse)
    # Padding is blank where CSF is only dark.
    present = in_view & (ndimage.maximum_filter(image, 3) > 0.02)
    rotation, stretch = linalg.polar(head.to_scanner[:3, :3])
    scales = np.linalg.eigvalsh(stretch)
    order, contrast = _white_against_grey(image, present)
    measures = {
        "tissue_order": order,
        "tissue_contrast": contrast,
        "coverage": present[(regions.grey + regions.white > 0.5) & ~regions.near_ventricles].mean(),
        "rim": _rim(image, in_view),
        "scalp": _scalp(image, in_view),
        "scale": np.cbrt(scales.prod()),
        "stretch": scales.max() / scales.min(),
        "tilt": np.degrees(Rotation.from_matrix(rotation).magnitude()),
        "voxel_mm": head.raw.spacing.max(),
        "smoothness": smoothness(head.raw.voxels),
        **_artefacts(head),
        # A new measure goes here, and its limit into `quality.CHECKS`.
    }
    return {name: float(value) for name, value in measures.items()}


def _rim(image: np.ndarray, in_view: np.ndarray) -> float:
    """Measure the intensity of the CSF and bone just outside the brain."""
    regions = load_anatomy()
    # Skulls differ in thickness, so the darkest spot nearby stands for the rim.
    darkest = ndimage.minimum_filter(np.where(in_view, image, np.inf), 3)
    beside = in_view & regions.vault & (regions.distance > 1.5) & (regions.distance < 4.5)
    return float(np.median(darkest[beside])) if beside.any() else 0


def _scalp(image: np.ndarray, in_view: np.ndarray) -> float:
    """Measure the intensity where a whole head has its scalp."""
    distance = load_anatomy().distance
    around = (distance > 6) & (distance < 18) & in_view
    return float(np.percentile(image[around], 75)) if around.any() else 0


def _white_against_grey(head: np.ndarray, present: np.ndarray) -> tuple[float, float]:
    """Measure how often, and by how much, white matter is brighter than grey matter.

    Voxels are compared at equal depth, or any object with a bright middle would pass.
    """
    regions = load_anatomy()
    stable = present & ~regions.near_ventricles
    orders, contrasts = [], []
    for depth in range(6, 27, 3):
        layer = stable & (regions.distance <= -depth) & (regions.distance > -depth - 3)
        white, grey = (head[layer & (tissue > 0.7)] for tissue in (regions.white, regions.grey))
        if min(white.size, grey.size) >= 30:
            orders.append(_fraction_brighter(white, grey))
            contrasts.append(np.median(white) - np.median(grey))
    return (float(np.mean(orders)), float(np.mean(contrasts))) if orders else (0.5, 0.0)


def _fraction_brighter(first: np.ndarray, second: np.ndarray) -> float:
    """Return the fraction of voxel pairs in which the first is brighter; a tie counts half."""
    ordered = np.sort(second)
    beaten = np.searchsorted(ordered, first, "left") + np.searchsorted(ordered, first, "right")
    return float(beaten.mean() / (2 * second.size))


def smoothness(voxels: np.ndarray) -> float:
    """Measure the correlation of neighbouring voxels along the smoothest axis: near 0 for noise."""
    correlations = [0.0]
    for axis in range(3):
        lines = np.moveaxis(voxels, axis, 0)
        lines = lines[:, :: 1 + lines.shape[1] // 48, :: 1 + lines.shape[2] // 48].astype(float)
        if lines[1:].std() > 0 and lines[:-1].std() > 0:
            correlations.append(np.corrcoef(lines[1:].ravel(), lines[:-1].ravel())[0, 1])
    return float(max(correlations))


def _artefacts(head: Head) -> Measures:
    """Measure damage that leaves a head easy to register: lost slices, cuts, noise and motion.

    It lies along the scanner's axes, so it is measured on the scan's own grid, at about 2 mm.
    """
    regions, scan = anatomy.load_anatomy(), head.aligned.binned(2.4)

    def on_scan(values: np.ndarray) -> np.ndarray:
        known = Volume(values.astype(np.float32), anatomy.AFFINE)
        return known.on_grid(scan.voxels.shape, scan.affine)

    stable = ~regions.near_ventricles
    voxels = scan.voxels * on_scan(head.gain.voxels) / WHITE_LEVEL
    expected = on_scan((0.75 * regions.grey + regions.white) * stable * (regions.distance < -2))
    white = on_scan(regions.white * stable) > 0.9
    if not white.any():  # The registration has failed, which other measures show.
        return {}
    # Cortex covers white matter everywhere, so where that meets nothing, the brain has been cut.
    exposed = (filters.box(voxels < 0.05, 3) > 0.25) & (voxels > 0.93) & (expected > 0.3)
    # Ordinary scans end in the brainstem or the cerebellum's tip. `coverage` limits that.
    exposed &= grid_points(voxels.shape, scan.affine)[2] > _LOWEST_CUT_MM
    smooth = filters.box(voxels, 3)
    middle, bright = np.percentile(smooth[white], [50, 90])
    return {
        "slice_jump": _slice_jump(voxels / np.maximum(expected, 0.6), expected > 0.6),
        "cut_ml": exposed.sum() * scan.spacing.prod() / 1000,
        "noise": min(_noise(voxels, white, axis) for axis in range(3)),
        "ghosting": _ghosting(head),
        "ringing": bright - middle,
    }


def _slice_jump(voxels: np.ndarray, inside: np.ndarray) -> float:
    """Measure the largest relative jump of a slice's mean from its neighbours', along any axis."""
    jumps = [0.0]
    for others in ((1, 2), (0, 2), (0, 1)):
        areas, sums = inside.sum(others), (voxels * inside).sum(others)
        if (wide := areas > 0.15 * areas.max()).any():
            means = sums[wide] / areas[wide]
            usual = ndimage.median_filter(means, _SLICES_AROUND, mode="nearest")
            jumps.append(np.abs(means - usual).max() / max(np.median(means), 1e-6))
    return float(max(jumps))


def _noise(voxels: np.ndarray, inside: np.ndarray, axis: int) -> float:
    """Estimate the standard deviation from second differences, which anatomy hardly moves."""
    differences = ndimage.correlate1d(voxels, np.array([-1, 2, -1]) / 6**0.5, axis)
    return float(np.median(np.abs(differences[inside])) / _NORMAL_MAD)


def _ghosting(head: Head) -> float:
    """Measure how far the brightest tenth of the air around the skull lies above the noise."""
    scan = head.aligned.binned(6)
    regions = anatomy.load_anatomy()
    near = Volume((regions.distance < _AIR_FROM_MM).astype(np.float32), anatomy.AFFINE)
    _, y, z = grid_points(scan.voxels.shape, scan.affine)
    above_the_face = z > 0.25 * y + 5
    air = above_the_face & (near.on_grid(y.shape, scan.affine) < 0.5)
    if not (filled := air & (scan.voxels > 0)).any():  # Padding is no part of the floor.
        return 0.0
    floor, bright = np.percentile(scan.voxels[filled], 10), np.percentile(scan.voxels[air], 90)
    noise = min(_noise(scan.voxels, filled, axis) for axis in range(3))
    gain = np.median(head.gain.voxels[regions.distance < 0]) / WHITE_LEVEL
    return float(max(bright - floor - _NORMAL_10_TO_90 * noise, 0) * gain)
