"""Tissue classes of one T1 volume, from its own intensities."""

import numpy as np

from neurocae.imaging.template import template_on_grid

WHITE_LEVEL = 0.75
"""White matter's intensity in a registered scan. Only fat is bright enough to be clipped."""
GREY_MATTER_LEVEL = 0.5
"""A map's value for pure grey matter at the template's size, with room for twice as much."""


def white_level(values: np.ndarray) -> float:
    """Estimate white matter's intensity, from voxels that are mostly white matter.

    It is a median of the values near it, so that CSF and lesions among them do not move it.
    """
    level = float(np.percentile(values, 75))
    for _ in range(5):
        near = values[np.abs(values - level) <= 0.12 * level]
        level = float(np.median(near)) if near.size else level
    return max(level, 1e-3)


def class_levels(values: np.ndarray) -> np.ndarray:
    """Estimate the intensities of CSF, grey and white matter, by k-means of a brain's voxels."""
    ceiling = float(np.percentile(values, 99.5))
    counts, edges = np.histogram(np.minimum(values, ceiling), bins=256)
    centres = (edges[:-1] + edges[1:]) / 2
    levels = ceiling * np.array([0.25, 0.6, 0.9])
    for _ in range(30):
        nearest = np.digitize(centres, (levels[:-1] + levels[1:]) / 2)
        sizes = np.bincount(nearest, counts, minlength=3)
        sums = np.bincount(nearest, counts * centres, minlength=3)
        earlier, levels = levels, np.where(sizes > 0, sums / np.maximum(sizes, 1), levels)
        if np.array_equal(earlier, levels):
            break
    return levels


def grey_matter(volume: np.ndarray, *, on_template: bool = False) -> np.ndarray:
    """Estimate each voxel's grey-matter fraction: 1 at its intensity, 0 at CSF's and white's.

    The brain is the template's where the volume is `on_template`, else all that is above zero.
    """
    brain = volume > 0
    if on_template:
        brain &= template_on_grid(volume.shape) > 0.15
    if not brain.any():
        return np.zeros(volume.shape, dtype=np.float32)
    fraction = np.zeros(volume.shape, dtype=np.float32)
    fraction[brain] = np.interp(volume[brain], class_levels(volume[brain]), [0, 1, 0])
    return fraction


def grey_level(head: np.ndarray) -> float:
    """Estimate grey matter's intensity in a registered head, where the template is sure of it."""
    return float(np.median(head[template_on_grid(head.shape, "gm") > 0.9]))
