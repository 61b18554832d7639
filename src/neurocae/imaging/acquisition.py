"""Selection of the best T1 image of a visit, by geometry, name and BIDS sidecar."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

BRAIN_MM = (125, 150, 110)
"""The smallest field of view that holds a brain: left to right, back to front, bottom to top."""
HEAD_MM = (150, 190, 160)
"""A field of view beyond this adds nothing."""
THICK_SLICE_MM = 2.5

_LOCALISER = r"locali[sz]|scout|survey|smartbrain|calib|setter|\bloc\b"
_ELSEWHERE = r"spine|spinal|cervical|thoracic|lumbar|(?<!head)(?<!head )neck|orbit|pituitary"
_AGENT = r"(gad(olinium)?|gd|contrast)"
_UNENHANCED = rf"(pre|non?|without|wo) ?{_AGENT}|\bce (no|pre|without|native)[a-z]*"
_ENHANCED = rf"{_AGENT}\b|\bce\b|\bpost\b|\+ ?c\b"


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A candidate image and its metadata.

    `tags` is its BIDS sidecar, as dcm2niix writes it, and must reach no output.
    """

    file: Path
    shape: tuple[int, ...]
    """Empty where the header cannot be read."""
    affine: np.ndarray
    tags: dict[str, Any]
    label: str = ""
    """The entities in the file's name, such as `acq-mprage_run-1`."""

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    @property
    def is_3d(self) -> bool:
        return len(self.shape) >= 3 and min(self.shape[:3]) > 1 and set(self.shape[3:]) <= {1}

    @property
    def is_2d_sequence(self) -> bool:
        return self.tags.get("MRAcquisitionType") == "2D" or self.name_matches("(?<!dis)2d")

    @cached_property
    def extent(self) -> np.ndarray:
        """The field of view in millimetres, in the order of `BRAIN_MM`."""
        if not self.is_3d:
            return np.zeros(3)
        axes = nib.orientations.io_orientation(self.affine)[:, 0]
        return (self.spacing * self.shape[:3])[np.argsort(axes)]

    @property
    def coverage(self) -> float:
        """The fraction of `HEAD_MM` that the field of view covers."""
        return float(np.minimum(self.extent / HEAD_MM, 1).prod())

    def name_matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._name))

    def has_image_type(self, *kinds: str) -> bool:
        """Whether its image type has one of `kinds`. Siemens XA has them in a second list."""
        stated = f"{self.tags.get('ImageType')} {self.tags.get('ImageTypeText')}"
        return not set(kinds).isdisjoint(re.findall(r"\w+", stated))

    def number(self, tag: str, default: float) -> float:
        """Return a numeric tag, or `default` where it is missing or not a number."""
        value = self.tags.get(tag)
        return value if isinstance(value, int | float) else default

    @cached_property
    def _name(self) -> str:
        keys = ("SeriesDescription", "ProtocolName", "BodyPart", "BodyPartExamined")
        text = " ".join([self.label, *(str(self.tags.get(key, "")) for key in keys)])
        return " ".join(re.findall(r"[a-z0-9+]+", text.lower()))

    @property
    def is_enhanced(self) -> bool:
        agent = self.tags.get("ContrastBolusIngredient") or self.tags.get("ContrastBolusAgent")
        if agent and str(agent).lower() not in ("no", "none", "n/a"):
            return True
        return bool(re.search(_ENHANCED, re.sub(_UNENHANCED, "", self._name)))

    @property
    def is_uniform(self) -> bool:
        """Whether it is MP2RAGE's UNI image, which the scanner computes from two inversions."""
        return self.has_image_type("UNI") or self.name_matches(r"\buni(t1|den)?\b")

    @property
    def is_combined(self) -> bool:
        return self.has_image_type("MEAN", "RMS") or self.name_matches(r"rms\b")

    @property
    def is_derived(self) -> bool:
        """Whether it is reformatted or processed, other than by combining echoes or inversions."""
        marked = (
            self.has_image_type("DERIVED")
            or self.name_matches("reformat")
            or "space-" in self.label
        )
        return marked and not (self.is_combined or self.is_uniform)

    @property
    def is_normalised(self) -> bool:
        return self.has_image_type("NORM") or self.name_matches(
            r"\b(norm|normali[sz]ed|pure|scic)\b"
        )

    @property
    def echo(self) -> tuple[float, float]:
        """The echo number and echo time, as a key to sort the echoes of one scan."""
        in_name = re.search(r"\becho (\d{1,3})\b", self._name)
        number = int(in_name[1]) if in_name else self.number("EchoNumber", 0)
        # Files with no echo in their name may be different scans, whose echo times say nothing.
        return number, 0 if self.label and not number else self.number("EchoTime", 0)


type Drawback = tuple[str, Callable[[Acquisition, Sequence[Acquisition]], object]]
"""A reason to pass over an image, and its test of that image and the remaining candidates."""

SCAN_DRAWBACKS: tuple[Drawback, ...] = (
    ("not a readable 3D image", lambda image, _: not image.is_3d),
    (
        "not a magnitude image",
        lambda image, _: image.has_image_type("P", "PHASE", "REAL", "IMAGINARY"),
    ),
    ("a localiser", lambda image, _: image.name_matches(_LOCALISER)),
    ("not of the brain", lambda image, _: image.name_matches(_ELSEWHERE)),
    ("covers only part of the brain", lambda image, _: (image.extent < BRAIN_MM).any()),
    ("thick slices", lambda image, _: image.spacing.max() > THICK_SLICE_MM),
    ("a 2D sequence", lambda image, _: image.is_2d_sequence),
    ("with contrast agent", lambda image, _: image.is_enhanced),
    (
        "a T1 map or one inversion",
        lambda image, _: image.name_matches(r"\binv ?[12]\b|t1 ?(map|images)"),
    ),
    ("a derived image", lambda image, _: image.is_derived),
    (
        "a smaller field of view",
        lambda image, others: image.coverage < 0.9 * _best_coverage(others),
    ),
    ("larger voxels", lambda image, others: image.spacing.max() > 1.3 * _finest_spacing(others)),
)
"""Drawbacks that separate the whole-brain T1 from a visit's other scans, the worst first."""

VERSION_DRAWBACKS: tuple[Drawback, ...] = (
    ("not the UNI image", lambda image, _: image.name_matches("mp2rage") and not image.is_uniform),
    (
        "not denoised",
        lambda image, _: image.is_uniform and not image.name_matches(r"den(oised)?\b"),
    ),
    ("the echoes are also combined", lambda image, _: not image.is_combined),
    ("a later echo", lambda image, others: image.echo > min(other.echo for other in others)),
    ("not intensity-normalised", lambda image, _: not image.is_normalised),
    ("GE's uncorrected original", lambda image, _: image.name_matches(r"\borig(inal)?\b")),
    ("not distortion-corrected", lambda image, _: _is_distorted(image)),
    ("smoothed", lambda image, _: image.has_image_type("FIL", "FILTERED")),
)
"""Drawbacks that separate the images that a scanner reconstructs from one scan."""


def _best_coverage(images: Sequence[Acquisition]) -> float:
    return max(image.coverage for image in images)


def _finest_spacing(images: Sequence[Acquisition]) -> float:
    # Below 1 mm there is nothing to gain.
    return max(1, min(image.spacing.max() for image in images))


def _is_distorted(image: Acquisition) -> bool:
    marked = image.has_image_type("ND") and not image.has_image_type("DIS2D", "DIS3D")
    return marked or image.name_matches(r"\bnd\b")


def select_best(
    images: Sequence[Acquisition], drawbacks: Sequence[Drawback]
) -> tuple[list[Acquisition], dict[Acquisition, str]]:
    """Return the best images, and the reason why each other one was dropped.

    A drawback that all remaining images have rules none out.
    """
    best = list(images)
    reasons: dict[Acquisition, str] = {}
    for reason, applies in drawbacks:
        worse = [image for image in best if applies(image, best)]
        if len(worse) < len(best):
            reasons |= dict.fromkeys(worse, reason)
            best = [image for image in best if image not in reasons]
    return best, reasons
