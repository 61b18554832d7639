"""Damage that leaves a head easy to register: lost slices, cuts, noise, ghosts and motion.

It lies along the scanner's axes, so it is measured on the scan's own grid, at about 2 mm.
Intensities are fractions of white matter's.
"""

import numpy as np
from scipy import ndimage

from neurocae.imaging import anatomy, filters
from neurocae.imaging.head import Head
from neurocae.imaging.tissue import WHITE_LEVEL
from neurocae.imaging.volume import Volume, grid_points

_AIR_FROM_MM = 26
_LOWEST_CUT_MM = -45
_SLICES_AROUND = 15
# In standard deviations of a normal distribution.
_NORMAL_MAD, _NORMAL_10_TO_90 = 0.6745, 2.563


def measure_artefacts(head: Head) -> dict[str, float]:
    regions, scan = anatomy.load_anatomy(), head.aligned.binned(2.4)

    def on_scan(values: np.ndarray) -> np.ndarray:
        known = Volume(values.astype(np.float32), anatomy.AFFINE)
        return known.on_grid(scan.voxels.shape, scan.affine)

    steady = ~regions.near_ventricles
    voxels = scan.voxels * on_scan(head.gain.voxels) / WHITE_LEVEL
    expected = on_scan((0.75 * regions.grey + regions.white) * steady * (regions.distance < -2))
    white = on_scan(regions.white * steady) > 0.9
    if not white.any():  # The registration has failed, which other measures show.
        return {}
    # Cortex covers white matter everywhere, so where that meets nothing, the brain has been cut.
    exposed = (filters.box(voxels < 0.05, 3) > 0.25) & (voxels > 0.93) & (expected > 0.3)
    # Ordinary scans end in the brainstem or the cerebellum's tip. `coverage` limits that.
    exposed &= grid_points(voxels.shape, scan.affine)[2] > _LOWEST_CUT_MM
    smooth = filters.box(voxels, 3)
    middle, bright = np.percentile(smooth[white], [50, 90])
    measures = {
        "slice_jump": slice_jump(voxels / np.maximum(expected, 0.6), expected > 0.6),
        "cut_ml": exposed.sum() * scan.spacing.prod() / 1000,
        "noise": min(_noise(voxels, white, axis) for axis in range(3)),
        "ghosting": _ghosting(head),
        "ringing": bright - middle,
    }
    return {name: float(value) for name, value in measures.items()}


def slice_jump(voxels: np.ndarray, inside: np.ndarray) -> float:
    """By what fraction a slice's mean, along any axis, differs most from those around it."""
    jumps = [0.0]
    for others in ((1, 2), (0, 2), (0, 1)):
        areas, sums = inside.sum(others), (voxels * inside).sum(others)
        if (wide := areas > 0.15 * areas.max()).any():
            means = sums[wide] / areas[wide]
            usual = ndimage.median_filter(means, _SLICES_AROUND, mode="nearest")
            jumps.append(np.abs(means - usual).max() / max(np.median(means), 1e-6))
    return float(max(jumps))


def _noise(voxels: np.ndarray, inside: np.ndarray, axis: int) -> float:
    """The standard deviation, from second differences, which smooth anatomy hardly moves."""
    differences = ndimage.correlate1d(voxels, np.array([-1, 2, -1]) / 6**0.5, axis)
    return float(np.median(np.abs(differences[inside])) / _NORMAL_MAD)


def _ghosting(head: Head) -> float:
    """How far the brightest tenth of the air around the skull lies above what noise explains."""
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
