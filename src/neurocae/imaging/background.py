"""Bring what surrounds a head to zero, after negative padding or a z-score."""

import numpy as np

_SAMPLES = 200_000


def restore_zero(voxels: np.ndarray) -> None:
    """In place, give an image with negative values the zero of a magnitude image."""
    sample = sample_of(voxels)
    if np.percentile(sample, 1) >= 0:
        return
    padding = _padding(voxels)
    rest = sample[sample != padding]
    if not rest.size:
        return
    low, top = np.percentile(rest, [0.1, 98])
    z_scored = abs(sample.mean()) < 0.02 * sample.std() and 0.9 < sample.std() < 1.1
    if np.mean(rest < -0.02 * abs(top)) < 0.05 and not z_scored:
        zero = 0.0  # Only the padding is negative, and its interpolated edge.
    elif np.mean(dark := rest < low + 0.25 * (top - low)) > 0.3:
        zero = float(np.median(rest[dark]))  # Air.
    else:  # A stripped brain. Its darkest CSF has next to no signal.
        zero = float(np.fmin(low, padding) if z_scored else low)
    voxels[voxels == padding] = zero
    with np.errstate(over="ignore"):
        voxels -= zero
    np.maximum(voxels, 0, out=voxels)


def sample_of(voxels: np.ndarray) -> np.ndarray:
    return voxels.ravel()[:: voxels.size // _SAMPLES | 1].astype(float)


def _padding(voxels: np.ndarray) -> float:
    """One negative value that fills much of the image, or any that fills much of its faces."""
    sample, faces = sample_of(voxels), faces_of(voxels)
    for among, least in ((sample[sample < 0], 0.01 * sample.size), (faces, 0.1 * faces.size)):
        values, counts = np.unique(among, return_counts=True)
        if counts.max(initial=0) >= least:
            return float(values[counts.argmax()])
    return np.nan


def faces_of(voxels: np.ndarray) -> np.ndarray:
    return np.concatenate([voxels.take([0, -1], axis).ravel() for axis in range(3)])
