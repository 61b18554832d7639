"""Quality control: the table of checks, and the verdict on a scan.

To add a quality check:

1. Compute its measure, as one more entry of the dictionary in `measures.measure`.
2. Add a `Check` on that name to `CHECKS` below.

The verdict, the `quality` score, and the ranking and glossary of `qc.html` follow from the table,
and cached scans are preprocessed again. A measure with no limit goes into `UNCHECKED_MEASURES`
instead.

Each limit lies between what ordinary scans reach (old, atrophied, noisy and tilted ones among them)
and what unusable ones do. None depends on the size of the ventricles.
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
    """A limit on one measure. `qc.html` ranks scans by `CHECKS`, and explains them from it."""

    measure: str
    """Its key in the result of `measures.measure`."""
    ideal: float
    """The value of a perfect scan, which also says on which side of the limit a scan passes."""
    limit: float
    reason: str
    """The rejection message: what is wrong with the scan, and what to do about it."""
    meaning: str
    """What the measure is and what it catches, in plain words."""
    registered_only: bool = False
    """Whether to skip the check for unregistered scans, though they have the measure."""

    def margin(self, measures: Measures) -> float:
        """Return the margin to the limit: 1 at the ideal, 0 at the limit, negative beyond."""
        return (measures[self.measure] - self.limit) / (self.ideal - self.limit)


_NOISE = "The image is noise, with no anatomy in it. Check that this is the right file."
_COARSE = "The voxels are too coarse to show a brain's anatomy. Use the 3D T1 scan."
_NOT_T1 = (
    "White matter is not brighter than grey matter where a T1 brain has them. The image is "
    "another kind (T2, FLAIR, CT, a phantom, a tissue map), or it could not be registered. Use a "
    "whole-head T1."
)
_WRONG_ORIENTATION = (
    "The head lies the wrong way round, so the header's orientation is wrong and left and right "
    "are unknown. Fix the header, or name the true axes in the table's orientation column."
)
_CUT_OFF = "Part of the brain is cut off. Use a scan that covers the whole brain."
_NO_RIM = (
    "No dark rim of CSF and bone surrounds the brain, so the registration failed or the image "
    "is not a T1. Check the scan."
)
_MISSHAPEN = (
    "The brain has an implausible size or shape, so the registration failed or the header's "
    "voxel size is wrong. Check the header, and that the whole brain is in the scan."
)

_LOST_SLICES = (
    "Slices through the brain are blank, or far darker or brighter than the others. Export the "
    "scan again, or use another."
)
_MOTION = "The scan has strong ghosting or motion artefacts. Use another scan."

_NOT_IN_MNI = (
    "The scan is not in MNI space. For scans as they come from the scanner, set "
    "preprocess.registration=diffeomorphic; with mni, give the image that your pipeline has "
    "registered to MNI space."
)
_MAP_NOT_IN_MNI = (
    "The image is not a grey-matter map in MNI space. Give the warped map, such as CAT12's mwp1 "
    "(not p1), or give the T1 scans and set preprocess.registration=diffeomorphic."
)

_SCALE = (
    "The brain's size over the template's. Far from 1, the header's voxel size is wrong or the "
    "registration failed."
)

# The first that fails gives the reason, so causes come before their symptoms.
CHECKS = (
    Check(
        "smoothness",
        ideal=1,
        limit=0.1,
        reason=_NOISE,
        meaning="The correlation of neighbouring voxels. It is near 0 in an image of pure noise.",
    ),
    Check(
        "voxel_mm",
        ideal=1,
        limit=8.5,
        reason=_COARSE,
        meaning="The longest side of a voxel, in mm. It is large in localisers and thick slices.",
        registered_only=True,
    ),
    Check(
        "blank_mm",
        ideal=0,
        limit=0.4,
        reason=_LOST_SLICES,
        meaning="Without registration: the thickness of empty slices between full ones, in mm.",
    ),
    Check(
        "offset_mm",
        ideal=0,
        limit=9,
        reason=_NOT_IN_MNI,
        meaning="For scans given in MNI space: how far an affine registration would move the "
        "brain, on average, in mm. It is large for a raw scan.",
    ),
    Check(
        "map_correlation",
        ideal=1,
        limit=0.55,
        reason=_MAP_NOT_IN_MNI,
        meaning="For grey-matter maps given in MNI space: the correlation with the template's "
        "grey matter. It is low for a map in the scanner's space, or of another tissue.",
    ),
    Check(
        "map_offset_mm",
        ideal=0,
        limit=6,
        reason=_MAP_NOT_IN_MNI,
        meaning="For grey-matter maps given in MNI space: how far an affine registration would "
        "move the map, on average, in mm.",
    ),
    Check(
        "tissue_order",
        ideal=1,
        limit=0.68,
        reason=_NOT_T1,
        meaning="How often white matter is brighter than grey matter, where the template has them. "
        "0.5 is chance. It is low in noisy or badly registered scans, and in other contrasts.",
    ),
    Check(
        "tissue_contrast",
        ideal=0.15,
        limit=0.03,
        reason=_NOT_T1,
        meaning="How much brighter white matter is than grey matter, as a fraction of white "
        "matter's intensity. It is low in blurred or badly registered scans.",
    ),
    Check(
        "tilt",
        ideal=0,
        limit=65,
        reason=_WRONG_ORIENTATION,
        meaning="The angle between the head and the header's axes, in degrees. Near 90 or 180, the "
        "header's orientation is wrong.",
    ),
    Check(
        "coverage",
        ideal=1,
        limit=0.96,
        reason=_CUT_OFF,
        meaning="The fraction of the template's brain tissue that the scan shows. It is under 1 "
        "where part of the brain is cut off.",
    ),
    Check(
        "rim",
        ideal=0,
        limit=0.7,
        reason=_NO_RIM,
        meaning="The darkest intensity just outside the brain, as a fraction of white matter's. "
        "CSF and bone are dark, so it is high where scalp was taken for brain.",
    ),
    Check("scale", ideal=0.9, limit=0.68, reason=_MISSHAPEN, meaning=_SCALE),
    Check("scale", ideal=1, limit=1.25, reason=_MISSHAPEN, meaning=_SCALE),
    Check(
        "stretch",
        ideal=1,
        limit=1.4,
        reason=_MISSHAPEN,
        meaning="The registration's largest scaling over its smallest. It is high where the voxel "
        "size is wrong along one axis, or the registration failed.",
    ),
    Check(
        "slice_jump",
        ideal=0,
        limit=0.25,
        reason=_LOST_SLICES,
        meaning="How far the brain's intensity in one slice differs from that in the slices around "
        "it, as a fraction. It is 1 for a blank slice.",
    ),
    Check(
        "cut_ml",
        ideal=0,
        limit=1.5,
        reason="A cut runs through the brain, as from defacing or a blanked region. Use the scan "
        "from before that step.",
        meaning="The millilitres of white matter that border on blank voxels. Cortex covers all of "
        "it, unless defacing or stripping has cut into the brain.",
    ),
    Check(
        "noise",
        ideal=0,
        limit=0.09,
        reason="The scan is too noisy to tell grey from white matter. Use another scan.",
        meaning="The standard deviation of the noise at about 2 mm, as a fraction of white "
        "matter's intensity.",
    ),
    Check(
        "ghosting",
        ideal=0,
        limit=0.04,
        reason=_MOTION,
        meaning="The signal in the air around the skull, above its noise, as a fraction of white "
        "matter's. Ghosts and motion put it there.",
    ),
    Check(
        "ringing",
        ideal=0.02,
        limit=0.1,
        reason=_MOTION,
        meaning="How far the brightest tenth of the white matter lies above its median, as a "
        "fraction. Ghosts and motion make it uneven.",
    ),
)

UNCHECKED_MEASURES = {
    "scalp": "The intensity 6 to 18 mm outside the brain, as a fraction of white matter's. Under "
    f"{MAX_STRIPPED_SCALP}, the scan counts as skull-stripped.",
    "min_jacobian": "The smallest local change of volume in the diffeomorphic warp. 1 is no "
    "change, and at 0 the warp would fold.",
}
"""The meanings of the measures that have no limit."""


def verdict(measures: Measures) -> str:
    """Return the first failed check's reason, or an empty string if the scan passes."""
    failed = (check for check in applicable_checks(measures) if check.margin(measures) < 0)
    return next((check.reason for check in failed), "")


def with_quality(measures: Measures) -> Measures:
    """Add `quality`, the smallest margin of any check, which is negative for a rejected scan."""
    margins = [check.margin(measures) for check in applicable_checks(measures)]
    return {"quality": min(margins), **measures}


def is_t1_brain(measures: Measures) -> bool:
    """Whether the registration has found a T1 brain, however damaged."""
    contrast = (check for check in CHECKS if check.measure in ("tissue_order", "tissue_contrast"))
    return all(check.margin(measures) >= 0 for check in contrast)


def is_skull_stripped(measures: Measures) -> bool:
    return measures["scalp"] < MAX_STRIPPED_SCALP


def check_field_of_view(scan: Volume) -> None:
    """Raise ScanRejectedError unless the field of view could hold a head."""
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


def applicable_checks(measures: Measures) -> list[Check]:
    """List the checks that apply, in order. One whose measure is absent does not."""
    registered = "tilt" in measures or "map_offset_mm" in measures
    return [
        check
        for check in CHECKS
        if check.measure in measures and (registered or not check.registered_only)
    ]
