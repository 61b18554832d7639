"""The images that Clinica, fMRIPrep and CAT12 write, known by their names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from neurocae.config import Preprocess

type Input = Literal["t1", "grey_matter"]

CAPS, FMRIPREP, CAT12 = "Clinica CAPS", "fMRIPrep", "CAT12"


@dataclass(frozen=True)
class Kind:
    """A kind of image. Its pattern's `variant` tells apart those that must not share a cohort."""

    tool: str
    name: str
    pattern: str
    input: Input = "t1"
    space: Literal["native", "affine", "warped"] = "warped"


_LINEAR = r"_space-MNI152NLin2009cSym(_desc-Crop)?_res-1x1x1_T1w|/t1[_-]linear/[^/]+_T1w"
_MAP = (
    r"(?:/(?P<group>group-[^/]+))?/[^/]+_segm-graymatter_(?P<variant>space-Ixi549Space_"
    r"modulated-{}(?:_fwhm-\d+mm)?)_probability"
)
_PREPROCESSED = r"_(?P<variant>space-{}(?:_res-[^_/]+)?)_desc-preproc_T1w"
# CAT12 puts its prefixes before the scan's name; r marks the longitudinal pipeline's.
_PREFIXED = r"/{}(?P<source>(?!avg_)[^/]+?)"

FREESURFER = Kind(
    CAPS, "t1-freesurfer's orig.mgz", r"/freesurfer_cross_sectional/[^/]+/mri/orig", space="native"
)
LINEAR = Kind(CAPS, "t1-linear's T1w", _LINEAR, space="affine")
# The best first. t1-volume's T1 is not here: beside its maps, it only hides atrophy.
KINDS = (
    LINEAR,
    FREESURFER,
    Kind(CAPS, "t1-volume's modulated grey matter", _MAP.format("on"), "grey_matter"),
    Kind(CAPS, "t1-volume's unmodulated grey matter", _MAP.format("off"), "grey_matter"),
    Kind(FMRIPREP, "the preprocessed T1w", _PREPROCESSED.format("MNI152NLin2009cAsym")),
    Kind(FMRIPREP, "the preprocessed T1w", _PREPROCESSED.format("MNI152[A-Za-z0-9]*")),
    Kind(
        FMRIPREP,
        "the preprocessed T1w in its own space",
        r"/sub-(?![^/]*_space-)[^/]+_desc-preproc_T1w",
        space="native",
    ),
    Kind(CAT12, "the warped T1 (wm*)", _PREFIXED.format("wm")),
    Kind(CAT12, "the modulated grey matter (mwp1*)", _PREFIXED.format("mwp1"), "grey_matter"),
)

_PATTERNS = {kind: re.compile(rf"(?:{kind.pattern})\.(?:nii|nii\.gz|mgz)$") for kind in KINDS}
_WORTH_A_LOOK = re.compile(r"^(wm|mwp1|orig)|_T1w\.|_probability\.")
_VISIT = re.compile(r"(?P<subject>sub-[^/_.]+)(?:[/_]ses-(?P<session>[^/_.]+))?")
_LONGITUDINAL = re.compile(r"^r(?=sub-|ADNI_|OAS\d)")


@dataclass(frozen=True)
class ToolImage:
    path: Path
    kind: Kind
    variant: str
    """Its space, resolution, smoothing and group template, as far as its path names them."""
    source: Path
    """The scan that CAT12 made it from, as it would lie; for the other tools, `path`."""

    @property
    def description(self) -> str:
        return f"{self.kind.name}, {self.variant}" if self.variant else self.kind.name


def identify(path: Path) -> ToolImage | None:
    """Tell which tool's image this is, if it is one that can be trained on."""
    if not _WORTH_A_LOOK.search(path.name):
        return None
    text = path.as_posix()
    for kind, pattern in _PATTERNS.items():
        if not (found := pattern.search(text)):
            continue
        parts = found.groupdict()
        if kind.tool != CAT12:
            variant = " ".join(filter(None, parts.values()))
            return ToolImage(path, kind, variant, path) if named_visit(path) else None
        name = _LONGITUDINAL.sub("", parts["source"])
        # Any name may start with wm, as FreeSurfer's wmparc does.
        is_ours = path.parent.name == "mri" or name.startswith("sub-") or kind.input != "t1"
        if is_ours and path.suffix != ".mgz" and not name.startswith(("parc", ".")):
            return ToolImage(path, kind, "", path.with_name(f"{name}.nii"))
    return None


def input_in_mni(settings: Preprocess) -> Input | None:
    """Return the kind of image in MNI space that these settings expect, if they expect any."""
    return settings.input if settings.registration == "mni" else None


def is_in_mni(path: Path, wanted: Input) -> bool:
    """Whether the name is that of a tool's T1 image or grey-matter map in MNI space."""
    image = identify(path)
    return image is not None and image.kind.space != "native" and image.kind.input == wanted


def named_visit(path: Path) -> tuple[str, str] | None:
    """Find the `sub-*` and the session's label in a path."""
    found = _VISIT.findall(path.as_posix())
    with_session = [names for names in found if names[1]]
    return (with_session or found)[-1] if found else None
