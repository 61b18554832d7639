"""The verdict on a scan.

Each limit lies between what ordinary scans reach (old, atrophied, noisy and tilted ones among
them) and what unusable ones do. None depends on the size of the ventricles.
"""

from dataclasses import dataclass

from neurocae.imaging.measures import Measures
from neurocae.imaging.volume import Volume
from neurocae.support.errors import ScanRejectedError

MIN_EXTENT_MM = 50
MAX_EXTENT_MM = 2000
MAX_STRIPPED_SCALP = 0.2


@dataclass(frozen=True)
class Check:
    measure: str
    ideal: float
    limit: float
    reason: str

    def margin(self, measures: Measures) -> float:
        """1 at the ideal, 0 at the limit, negative beyond it."""
        return (measures[self.measure] - self.limit) / (self.ideal - self.limit)


_NOISE = "The image is noise, with no anatomy in it. Check that this is the right file."
_COARSE = "The voxels are too coarse to show a brain's anatomy. Use the 3D T1 scan."
_NOT_T1 = (
    "White matter is not brighter than grey matter where a T1 brain has them. The image is "
    "another kind (T2, FLAIR, CT, a phantom), or it could not be registered. Use a whole-head T1."
)
_TURNED = (
    "The head lies the wrong way round, so the header's orientation is wrong and left and right "
    "are unknown. Mend the header, or name the true axes in the table's orientation column."
)
_CUT_OFF = "Part of the brain is cut off. Use a scan that covers the whole brain."
_NO_RIM = (
    "No dark rim of fluid and bone surrounds the brain, so the registration failed or the image "
    "is not a T1. Check the scan."
)
_MISSHAPEN = (
    "The brain has an implausible size or shape, so the registration failed or the header's "
    "voxel size is wrong. Check the header, and that the whole brain is in the scan."
)

# The first that fails gives the reason, so causes come before their symptoms.
CHECKS = (
    Check("smoothness", ideal=1, limit=0.1, reason=_NOISE),
    Check("voxel_mm", ideal=1, limit=8.5, reason=_COARSE),
    Check("tissue_order", ideal=1, limit=0.68, reason=_NOT_T1),
    Check("tissue_contrast", ideal=0.15, limit=0.03, reason=_NOT_T1),
    Check("tilt", ideal=0, limit=65, reason=_TURNED),
    Check("coverage", ideal=1, limit=0.96, reason=_CUT_OFF),
    Check("rim", ideal=0, limit=0.7, reason=_NO_RIM),
    Check("scale", ideal=0.9, limit=0.68, reason=_MISSHAPEN),
    Check("scale", ideal=1, limit=1.25, reason=_MISSHAPEN),
    Check("stretch", ideal=1, limit=1.4, reason=_MISSHAPEN),
)


def verdict(measures: Measures) -> str:
    """Why the scan is unusable, or nothing. Checks whose measure is absent do not apply."""
    return next((check.reason for check in _applicable(measures) if check.margin(measures) < 0), "")


def with_quality(measures: Measures) -> Measures:
    """Adds `quality`, the smallest margin of any check, which is negative for a rejected scan."""
    return {"quality": min(check.margin(measures) for check in _applicable(measures)), **measures}


def is_skull_stripped(measures: Measures) -> bool:
    return measures["scalp"] < MAX_STRIPPED_SCALP


def require_room_for_a_head(scan: Volume) -> None:
    extent = scan.spacing * scan.voxels.shape
    if extent.max() < MIN_EXTENT_MM or extent.max() > MAX_EXTENT_MM:
        raise ScanRejectedError(
            "The image is far too small or too large for a head. Check the voxel size and its "
            "unit in the header."
        )
    if extent.min() < MIN_EXTENT_MM:
        raise ScanRejectedError(
            "The image is a thin slab, not a whole head. Where all scans already share a grid, "
            "set preprocess.registration=none."
        )


def _applicable(measures: Measures) -> list[Check]:
    return [check for check in CHECKS if check.measure in measures]
