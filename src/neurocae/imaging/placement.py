"""Quality control of scans that claim to be in MNI space: is the brain where the header says?

Templates and tools differ by a few millimetres, which is enough to spoil the measures of tissue. So
those are taken at the pose that fits best, and its distance from the header's is one more measure.
"""

import numpy as np

from neurocae.imaging import affine, anatomy, intensity, mp2rage, quality
from neurocae.imaging.head import Head
from neurocae.imaging.measures import Measures, measure, smoothness
from neurocae.imaging.ready_made import is_grey_matter_map
from neurocae.imaging.volume import Volume, grid_points

_COMPARED_AT_MM, _MARGIN_MM = 10, 6


def examine(scan: Volume) -> tuple[Head | None, Measures]:
    """Measure an image, and find its head. A grey-matter map has none."""
    if not is_grey_matter_map(scan):
        return _find_head(scan)
    if not quality.verdict(as_map := _measure_map(scan)):
        return None, as_map
    # In a whole head, the dark skull under a bright scalp can pass for a map's empty white matter.
    head, measures = _find_head(Volume(scan.voxels.copy(), scan.affine))
    return (head, measures) if quality.is_t1_brain(measures) else (None, as_map)


def _find_head(scan: Volume) -> tuple[Head, Measures]:
    """Find and measure the brain of a T1 image, whose voxels are overwritten."""
    mp2rage.remove_background_noise(scan)
    raw = intensity.without_padding(intensity.rescaled(scan))
    head = Head(raw, affine.polish(raw, np.eye(4)))
    if not quality.verdict(measures := _measure_head(head)):
        return head, measures
    # Only a search can tell a brain that lies elsewhere from an image with none.
    head = Head(raw, affine.register(raw))
    return head, _measure_head(head)


def _measure_head(head: Head) -> Measures:
    measures = measure(head)
    if quality.is_t1_brain(measures):
        measures["offset_mm"] = _offset_mm(head.to_scanner)
    return measures


def _measure_map(grey: Volume) -> Measures:
    """Compute the quality measures of a grey-matter map."""
    regions = anatomy.load_anatomy()
    compared = (regions.distance < _MARGIN_MM) & ~regions.near_ventricles
    found = grey.binned(anatomy.SPACING).on_grid(anatomy.SHAPE, anatomy.AFFINE)
    ours, template = (
        Volume(voxels, anatomy.AFFINE).blurred_to(_COMPARED_AT_MM).voxels[compared]
        for voxels in (found, regions.grey)
    )
    # After smoothing, even thin cortex leaves something wherever the template has it.
    cortex = ours[template > 0.45]
    present = cortex > 0.05 * np.median(cortex)
    return {
        "map_correlation": float(np.corrcoef(ours, template)[0, 1]) if ours.std() else 0.0,
        "map_offset_mm": _offset_mm(affine.fit_grey_matter(grey).to_scanner),
        "coverage": float(present.mean()),
        "voxel_mm": float(grey.spacing.max()),
        "smoothness": smoothness(grey.voxels),
    }


def _offset_mm(to_scanner: np.ndarray) -> float:
    """Measure how far an affine moves the template's brain, on average."""
    points = grid_points(anatomy.SHAPE, anatomy.AFFINE)[:, anatomy.load_anatomy().distance < 0]
    shifts = (to_scanner[:3, :3] - np.eye(3)) @ points + to_scanner[:3, 3:]
    return float(np.linalg.norm(shifts, axis=0).mean())
