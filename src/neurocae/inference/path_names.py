"""A subject and a session for scans that come with nothing but their paths."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers.adni_images import identify
from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.tables.names import person
from neurocae.inference.listed_scan import ListedScan

_BIDS = re.compile(r"(sub-[A-Za-z0-9]+)(?:_ses-([A-Za-z0-9]+))?(?:_|$)")
_OASIS = re.compile(r"(OAS[12]_\d{4})_(MR\d+)")


def with_names(scans: Sequence[ListedScan]) -> list[ListedScan]:
    """Scans without an ID get the one in their path, or else a name made from it."""
    scans = [scan if scan.subject_id else _identified(scan) for scan in scans]
    paths = list({scan.path for scan in scans if not scan.subject_id})
    names = dict(zip(paths, _names(paths), strict=True))
    return [scan if scan.subject_id else replace(scan, name=names[scan.path]) for scan in scans]


def _identified(scan: ListedScan) -> ListedScan:
    if found := _BIDS.match(_stem(scan.path)) or _OASIS.match(_stem(scan.path)):
        return replace(scan, subject_id=person(found[1]), session=found[2] or "")
    if image := identify(scan.path.absolute()):
        return replace(scan, subject_id=image.subject, session=str(image.date or ""))
    return scan


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' names if those differ. Else what does: `a/T1.nii` and `b/T1.nii` are a and b."""
    stems = [_stem(path) for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    parts = [[*_absolute(path).parent.parts, stem] for path, stem in zip(paths, stems, strict=True)]
    for end in (0, -1):
        while all(len(each) > 1 for each in parts) and len({each[end] for each in parts}) == 1:
            for each in parts:
                each.pop(end)
    return ["/".join(each) for each in parts]


def _stem(path: Path) -> str:
    return IMAGE_SUFFIX.sub("", _absolute(path).name)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would give a link's target's name)
