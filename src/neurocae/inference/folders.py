"""Find the scans in a folder: one T1 a visit in a study's download, and otherwise all.

DICOM folders of one examination make one scan. No DICOM tag is passed on.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd
import SimpleITK as sitk

from neurocae.cohort.columns import STANDARD
from neurocae.cohort.importers import adni, bids, derivatives, import_study, oasis
from neurocae.cohort.importers.adni_images import parse_adni_path
from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download, index_folder
from neurocae.cohort.importers.import_result import Imported, LeftOut
from neurocae.cohort.importers.tool_images import Input
from neurocae.imaging.dicom import is_dicom
from neurocae.inference.input_columns import as_cell
from neurocae.inference.listed_scan import ListedScan
from neurocae.support.errors import UserError
from neurocae.support.progress import say

# The patient's name and ID, and the study's date and UID: anonymisers blank some of them.
_EXAMINATION_TAGS = ("0010|0010", "0010|0020", "0008|0020", "0020|000d")
_INSTANCE_UID_TAG = "0008|0018"


def examinations(root: Path, series: Sequence[Path]) -> list[Path]:
    """Find the largest folders below `root` that hold one examination.

    `series` are the folders that hold DICOM files.
    """
    branches, found = defaultdict(list), []
    for folder in series:
        if folder == root:
            found.append(_first_file(root))  # It stands for its series, without the subfolders.
        else:
            branches[root / folder.relative_to(root).parts[0]].append(folder)
    for branch, folders in branches.items():
        found += [branch] if is_one_examination(folders) else examinations(branch, folders)
    return found


def is_one_examination(series: Sequence[Path]) -> bool:
    """Tell whether the folders are one visit's export, and not several visits or copies."""
    if len(series) <= 1:
        return bool(series)
    first, instances = None, set()
    for tags in filter(None, map(_dicom_tags, series)):  # Reports and the like are not images.
        examination = [tags.get(tag, "") for tag in _EXAMINATION_TAGS]
        first = first or examination
        if examination != first or tags.get(_INSTANCE_UID_TAG) in instances:
            return False
        instances.add(tags.get(_INSTANCE_UID_TAG) or "")
    return first is not None


def _first_file(folder: Path) -> Path:
    return next(file for file in sorted(folder.glob("[!.]*")) if _is_image(file))


def _is_image(file: Path) -> bool:
    return file.name.upper() != "DICOMDIR" and is_dicom(file)


def _dicom_tags(folder: Path) -> dict[str, str]:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    file = _first_file(folder)
    try:
        str(file).encode()  # SimpleITK cannot take a name that is not UTF-8.
        reader.SetFileName(str(file))
        reader.ReadImageInformation()
    except RuntimeError, UnicodeEncodeError:
        return {}
    wanted = (*_EXAMINATION_TAGS, _INSTANCE_UID_TAG)
    return {tag: reader.GetMetaData(tag) for tag in wanted if reader.HasMetaDataKey(tag)}


_REJECTED = "Rejected in the cohort table's qc column."
_BIDS_T1 = re.compile(r"sub-.*_T1w\.")


def folder_scans(folder: Path, mni: Input | None = None) -> list[ListedScan]:
    """List a folder's scans, by absolute paths unless the folder is itself one DICOM scan."""
    root = folder.resolve() if folder.name in ("", "..") else folder.parent.resolve() / folder.name
    download = index_folder(root)
    files = [path for path in download.images if IMAGE_SUFFIX.search(path.name) and path.is_file()]
    series = sorted(set(download.images).difference(files))
    is_study = any(layout.recognises(download) for layout in (bids, adni, oasis, derivatives))
    is_study |= bool(mni and derivatives.tool_images(download))
    # An image file among DICOM files is a conversion of them.
    if (root in series or not (files or is_study)) and is_one_examination(series):
        return [ListedScan(folder)]
    if is_study:
        return _study_scans(download, mni)

    # An image that cannot be used gets its row, and its reason when it is read.
    broken = [entry for entry in download.unusable if IMAGE_SUFFIX.search(entry.path.name)]
    _report_left_out(entry for entry in download.unusable if entry not in broken)
    # Inside a BIDS dataset, as in one subject's folder, the names still tell which are T1 scans.
    if any(_BIDS_T1.match(path.name) for path in files):
        others = [p for p in files if p.name.startswith("sub-") and not _BIDS_T1.match(p.name)]
        _report_left_out(LeftOut(path, "not a T1w image") for path in others)
        files = list(set(files).difference(others))
    paths = sorted([*files, *examinations(root, series), *(entry.path for entry in broken)])
    return [ListedScan(path) for path in paths]


def from_cohort(cohort: pd.DataFrame, cells: Mapping[str, Sequence[str]]) -> list[ListedScan]:
    """List the scans of a parsed cohort table, each with its own of these columns' `cells`."""
    filled = {key: column for key, column in cells.items() if any(column)}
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
            cells={key: column[at] for key, column in filled.items()},
        )
        for at, row in enumerate(cohort.itertuples())
    ]


def _study_scans(download: Download, mni: Input | None) -> list[ListedScan]:
    """List the scans that `neurocae import` would take, even where it finds no diagnoses."""
    imported = None
    with suppress(UserError):
        imported = import_study(download.root, mni=mni)
    if not imported and adni.recognises(download) and not bids.recognises(download):
        return _adni_scans(download)
    imported = imported or _import_unlabelled(download.root, mni)
    _report_left_out(imported.left_out)
    known = imported.cohort.filter(STANDARD).astype(object).fillna("")
    return from_cohort(imported.cohort, {key: list(map(as_cell, known[key])) for key in known})


def _import_unlabelled(root: Path, mni: Input | None) -> Imported:
    """Import with a table that labels nobody, as the importers require one."""
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "participants.csv")
        table.write_text("participant_id,diagnosis\nnobody,NC\n")
        return import_study(root, [table], mni=mni)


def _adni_scans(download: Download) -> list[ListedScan]:
    """List ADNI scans without a table: a session is a date, and undated images are all taken."""
    visits, left_out = defaultdict(list), list(download.unusable)
    for path in download.images:
        if (image := parse_adni_path(path)) and image.is_t1:
            visits[image.subject, str(image.date or path)].append(image)
        else:
            left_out.append(LeftOut(path, "not one of ADNI's T1 scans"))
    scans = []
    for _, images in sorted(visits.items()):
        best, *others = sorted(images, key=lambda image: image.rank)
        scans.append(ListedScan(best.path, best.subject, str(best.date or "")))
        left_out += [LeftOut(other.path, "this visit has a better T1") for other in others]
    _report_left_out(left_out)
    return scans


def _report_left_out(left_out: Iterable[LeftOut]) -> None:
    for entry in left_out:
        say(f"Left out {entry}")
