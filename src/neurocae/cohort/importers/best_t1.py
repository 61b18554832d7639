"""Selection of one T1 for each visit, among NIfTI files that are named as in BIDS."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.parsing.identifiers import natural_key, session_key
from neurocae.imaging.acquisition import SCAN_DRAWBACKS, VERSION_DRAWBACKS, Acquisition, select_best
from neurocae.imaging.image_files import LONGEST_HEADER, with_geometry
from neurocae.support.errors import ScanRejectedError

_T1 = re.compile(r"(?i).*_(T1w|UNIT1)\.nii(\.gz)?")
_MAX_SIDECAR_BYTES = 2**20
_DRAWBACKS = (
    *SCAN_DRAWBACKS,
    ("an MP2RAGE UNI image", lambda one, _: one.label.upper().endswith("UNIT1")),
    *VERSION_DRAWBACKS,
)


def why_not_t1(path: Path) -> str:
    """Return why the file's name is not that of a T1, or an empty string if it is."""
    if not _T1.fullmatch(path.name):
        return "not a T1w image"
    return "not a magnitude image" if re.search("_part-(phase|real|imag)_", path.name) else ""


def by_visit(scans: Iterable[Scan]) -> list[list[Scan]]:
    visits = defaultdict(list)
    for scan in scans:
        visits[scan.subject, session_key(scan.session)].append(scan)
    return list(visits.values())


def take_best(scans: list[Scan], draft: ImportDraft) -> Scan:
    """Add the best of one visit's scans to `draft`, and leave out the others with the reason."""
    best = scans[0]
    if len(scans) > 1:
        ordered = sorted(scans, key=lambda scan: (natural_key(scan.path.name), scan.path))
        images = {_acquisition(scan.path): scan for scan in ordered}
        equals, reasons = select_best(list(images), _DRAWBACKS)
        best = images[min(equals, key=_run)]
        for image, scan in images.items():
            if scan is not best:
                other = f"this visit has another T1: {best.path.name}"
                reason = f"{reasons[image]}, and {other}" if image in reasons else other
                draft.leave_out(scan.path, reason)
    draft.scans.append(best)
    return best


def _run(image: Acquisition) -> int:
    found = re.search(r"run-(\d{1,9})", image.label)
    return int(found[1]) if found else 0


def _acquisition(path: Path) -> Acquisition:
    stem = IMAGE_SUFFIX.sub("", path.name)
    label = re.sub(r"(sub|sess?)-[^_]*_", "", stem)
    return Acquisition(path, *_geometry(path), _sidecar(path.with_name(f"{stem}.json")), label)


def _geometry(path: Path) -> tuple[tuple[int, ...], np.ndarray]:
    """Read the shape and affine from the header alone. A damaged file has no shape."""
    damage = (OSError, EOFError, ValueError, zlib.error, nib.spatialimages.HeaderDataError)
    with suppress(*damage, ScanRejectedError), nib.openers.ImageOpener(str(path)) as file:
        start = file.read(LONGEST_HEADER)
        for kind in (nib.Nifti1Header, nib.Nifti2Header):
            if kind.may_contain_header(start):
                header = kind(start[: kind.sizeof_hdr], check=False)
                image = with_geometry(np.empty(0), header, start)
                unoriented = nib.affines.from_matvec(np.diag(image.spacing))
                return header.get_data_shape(), unoriented if image.affine is None else image.affine
    return (), np.eye(4)


def _sidecar(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
        if isinstance(tags := json.loads(file.read(_MAX_SIDECAR_BYTES), strict=False), dict):
            return tags
    return {}
