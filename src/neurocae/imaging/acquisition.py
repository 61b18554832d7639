"""Choosing among a visit's T1 images, by their geometry, their names and their BIDS sidecars."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

BRAIN_MM = (125, 150, 110)
"""The least field of view that holds a brain: left to right, back to front, bottom to top."""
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
    """One image. `tags` is its BIDS sidecar, as dcm2niix writes it, and must reach no output."""

    file: Path
    shape: tuple[int, ...]
    """Empty where the header cannot be read."""
    affine: np.ndarray
    tags: dict[str, Any]
    label: str = ""
    """What the file's name says of it, such as `acq-mprage_run-1`."""

    @property
    def spacing(self) -> np.ndarray:
        return nib.affines.voxel_sizes(self.affine)

    @property
    def is_3d(self) -> bool:
        return len(self.shape) >= 3 and min(self.shape[:3]) > 1 and set(self.shape[3:]) <= {1}

    @property
    def is_2d_sequence(self) -> bool:
        return self.tags.get("MRAcquisitionType") == "2D" or self.named("(?<!dis)2d")

    @cached_property
    def extent(self) -> np.ndarray:
        """The field of view in millimetres, in the order of `BRAIN_MM`."""
        if not self.is_3d:
            return np.zeros(3)
        axes = nib.orientations.io_orientation(self.affine)[:, 0]
        return (self.spacing * self.shape[:3])[np.argsort(axes)]

    @property
    def coverage(self) -> float:
        return float(np.minimum(self.extent / HEAD_MM, 1).prod())

    def named(self, pattern: str) -> bool:
        return bool(re.search(pattern, self._name))

    def typed(self, *kinds: str) -> bool:
        """Whether its image type has one of `kinds`. Siemens XA has them in a second list."""
        stated = f"{self.tags.get('ImageType')} {self.tags.get('ImageTypeText')}"
        return not set(kinds).isdisjoint(re.findall(r"\w+", stated))

    def number(self, tag: str, default: float) -> float:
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
        """MP2RAGE's UNI image, which the scanner computes from two inversions."""
        return self.typed("UNI") or self.named(r"\buni(t1|den)?\b")

    @property
    def is_combined(self) -> bool:
        return self.typed("MEAN", "RMS") or self.named(r"rms\b")

    @property
    def is_derived(self) -> bool:
        """Reformatted or processed. Combined echoes and UNI images may be marked so, too."""
        marked = self.typed("DERIVED") or self.named("reformat") or "space-" in self.label
        return marked and not (self.is_combined or self.is_uniform)

    @property
    def is_normalised(self) -> bool:
        return self.typed("NORM") or self.named(r"\b(norm|normali[sz]ed|pure|scic)\b")

    @property
    def echo(self) -> tuple[float, float]:
        """Sorts the echoes of one scan."""
        named = re.search(r"\becho (\d{1,3})\b", self._name)
        number = int(named[1]) if named else self.number("EchoNumber", 0)
        # Files with no echo in their name may be different scans, whose echo times say nothing.
        return number, 0 if self.label and not number else self.number("EchoTime", 0)


type Drawback = tuple[str, Callable[[Acquisition, Sequence[Acquisition]], object]]
"""What to call it, and whether an image has it, given the images that are still in the running."""

SCAN_DRAWBACKS: tuple[Drawback, ...] = (
    ("not a readable 3D image", lambda one, _: not one.is_3d),
    ("not a magnitude image", lambda one, _: one.typed("P", "PHASE", "REAL", "IMAGINARY")),
    ("a localiser", lambda one, _: one.named(_LOCALISER)),
    ("not of the brain", lambda one, _: one.named(_ELSEWHERE)),
    ("covers only part of the brain", lambda one, _: (one.extent < BRAIN_MM).any()),
    ("thick slices", lambda one, _: one.spacing.max() > THICK_SLICE_MM),
    ("a 2D sequence", lambda one, _: one.is_2d_sequence),
    ("with contrast agent", lambda one, _: one.is_enhanced),
    ("a T1 map or one inversion", lambda one, _: one.named(r"\binv ?[12]\b|t1 ?(map|images)")),
    ("a derived image", lambda one, _: one.is_derived),
    ("a smaller field of view", lambda one, rest: one.coverage < 0.9 * _best_coverage(rest)),
    ("larger voxels", lambda one, rest: one.spacing.max() > 1.3 * _finest_spacing(rest)),
)
"""The worst first. They tell the scan of the whole brain from a visit's other scans."""

VERSION_DRAWBACKS: tuple[Drawback, ...] = (
    ("not the UNI image", lambda one, _: one.named("mp2rage") and not one.is_uniform),
    ("not denoised", lambda one, _: one.is_uniform and not one.named(r"den(oised)?\b")),
    ("the echoes are also combined", lambda one, _: not one.is_combined),
    ("a later echo", lambda one, rest: one.echo > min(other.echo for other in rest)),
    ("not intensity-normalised", lambda one, _: not one.is_normalised),
    ("GE's uncorrected original", lambda one, _: one.named(r"\borig(inal)?\b")),
    ("not distortion-corrected", lambda one, _: _is_distorted(one)),
    ("smoothed", lambda one, _: one.typed("FIL", "FILTERED")),
)
"""These tell apart the images that a scanner reconstructs from one scan."""


def _best_coverage(images: Sequence[Acquisition]) -> float:
    return max(image.coverage for image in images)


def _finest_spacing(images: Sequence[Acquisition]) -> float:
    # Below 1 mm there is nothing to gain.
    return max(1, min(image.spacing.max() for image in images))


def _is_distorted(image: Acquisition) -> bool:
    marked = image.typed("ND") and not image.typed("DIS2D", "DIS3D")
    return marked or image.named(r"\bnd\b")


def narrow(
    images: Sequence[Acquisition], drawbacks: Sequence[Drawback]
) -> tuple[list[Acquisition], dict[Acquisition, str]]:
    """The best images, and why each other one is not. A drawback that all share rules none out."""
    best = list(images)
    reasons: dict[Acquisition, str] = {}
    for reason, applies in drawbacks:
        worse = [image for image in best if applies(image, best)]
        if len(worse) < len(best):
            reasons |= dict.fromkeys(worse, reason)
            best = [image for image in best if image not in reasons]
    return best, reasons
