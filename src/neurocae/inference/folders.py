"""The scans in a folder: one T1 a visit where it is a study's download, and otherwise all."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from neurocae.cohort.importers import adni, bids, import_study, oasis
from neurocae.cohort.importers.adni_images import identify
from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download, survey
from neurocae.cohort.importers.findings import Imported, LeftOut
from neurocae.inference.dicom_folders import examinations, is_one_examination
from neurocae.inference.listed_scan import ListedScan
from neurocae.support.errors import UserError
from neurocae.support.progress import say

_REJECTED = "Rejected in the cohort table's qc column."
_BIDS_T1 = re.compile(r"sub-.*_T1w\.")


def folder_scans(folder: Path) -> list[ListedScan]:
    """Their paths are absolute, unless the folder is itself one DICOM scan."""
    root = folder.resolve() if folder.name in ("", "..") else folder.parent.resolve() / folder.name
    download = survey(root)
    files = [path for path in download.images if IMAGE_SUFFIX.search(path.name) and path.is_file()]
    series = sorted(set(download.images).difference(files))
    is_study = any(layout.recognises(download) for layout in (bids, adni, oasis))
    # An image file among DICOM files is a conversion of them.
    if (root in series or not (files or is_study)) and is_one_examination(series):
        return [ListedScan(folder)]
    if is_study:
        return _study_scans(download)

    # An image that cannot be used gets its row, and its reason when it is read.
    broken = [entry for entry in download.unusable if IMAGE_SUFFIX.search(entry.path.name)]
    _report(entry for entry in download.unusable if entry not in broken)
    # Inside a BIDS dataset, as in one subject's folder, the names still tell which are T1 scans.
    if any(_BIDS_T1.match(path.name) for path in files):
        others = [p for p in files if p.name.startswith("sub-") and not _BIDS_T1.match(p.name)]
        _report(LeftOut(path, "not a T1w image") for path in others)
        files = list(set(files).difference(others))
    paths = sorted([*files, *examinations(root, series), *(entry.path for entry in broken)])
    return [ListedScan(path) for path in paths]


def from_cohort(cohort: pd.DataFrame) -> list[ListedScan]:
    return [
        ListedScan(
            Path(row.path),
            subject_id=row.subject,
            session=row.session,
            orientation=row.orientation,
            rejection=_REJECTED if row.qc == "rejected" else "",
            accepted=row.qc == "ok",
            distinct_from=row.distinct_from,
            age=None if pd.isna(row.age) else row.age,
        )
        for row in cohort.itertuples()
    ]


def _study_scans(download: Download) -> list[ListedScan]:
    """The scans that `neurocae import` would take, even where it finds no diagnoses."""
    imported = None
    with suppress(UserError):
        imported = import_study(download.root)
    if not imported and adni.recognises(download) and not bids.recognises(download):
        return _adni_scans(download)
    imported = imported or _import_unlabelled(download.root)
    _report(imported.left_out)
    return from_cohort(imported.cohort)


def _import_unlabelled(root: Path) -> Imported:
    """The importers insist on a table, so they get one that labels nobody."""
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "participants.csv")
        table.write_text("participant_id,diagnosis\nnobody,NC\n")
        return import_study(root, [table])


def _adni_scans(download: Download) -> list[ListedScan]:
    """With no table to name the visits, a session is a date. Undated images are all taken."""
    visits, left_out = defaultdict(list), list(download.unusable)
    for path in download.images:
        if (image := identify(path)) and image.is_t1:
            visits[image.subject, str(image.date or path)].append(image)
        else:
            left_out.append(LeftOut(path, "not one of ADNI's T1 scans"))
    scans = []
    for _, images in sorted(visits.items()):
        best, *others = sorted(images, key=lambda image: image.rank)
        scans.append(ListedScan(best.path, best.subject, str(best.date or "")))
        left_out += [LeftOut(other.path, "this visit has a better T1") for other in others]
    _report(left_out)
    return scans


def _report(left_out: Iterable[LeftOut]) -> None:
    for entry in left_out:
        say(f"Left out {entry}")
