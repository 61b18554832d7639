"""The Clinica CAPS importer: one T1 for each session, of the several copies that CAPS keeps."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers import bids
from neurocae.cohort.importers.download import Download, index_folder
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.plain import label_by_user_tables, user_tables
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing.identifiers import canonical_id, natural_key
from neurocae.support.errors import UserError

_VISIT = re.compile(r"(?P<subject>sub-[^/_]+)(?:[/_]ses-(?P<session>[^/_]+))?")
# The best first. t1-volume's T1 is not here: it is warped to the template, which hides atrophy.
_IMAGES = (
    re.compile(r"_space-MNI152NLin2009cSym_res-1x1x1_T1w\.nii(\.gz)?$"),
    re.compile(r"_space-MNI152NLin2009cSym_desc-Crop_res-1x1x1_T1w\.nii(\.gz)?$"),
    re.compile(r"/t1[_-]linear/[^/]+_T1w\.nii(\.gz)?$"),
    re.compile(r"/freesurfer_cross_sectional/[^/]+/mri/orig\.mgz$"),
)


def recognises(download: Download) -> bool:
    return any(_preference(path) is not None and _visit(path) for path in download.images)


def import_caps(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    tables = list(paths) or user_tables(download) or _tables_of_bids_beside(download)
    if not tables:
        raise UserError(
            f"{download.root} is a Clinica CAPS folder with no table of diagnoses in it, and no "
            "one BIDS dataset beside it. Name a table of participant_id, session_id and diagnosis "
            "with --table."
        )
    draft = ImportDraft("Clinica CAPS", tables=tables)
    visits = defaultdict(list)
    for path in download.images:
        visits[_visit(path)].append(path)
    for visit, images in visits.items():
        t1s = [path for path in images if _preference(path) is not None] if visit else []
        best = min(t1s, key=_rank, default=None)
        others = [path for path in images if path != best]
        if visit and best:
            scan = Scan(subject=visit[0], session=visit[1], path=best)
            scan.legacy.copies = others
            draft.scans.append(scan)
        for path in others:
            if best and path in t1s:
                draft.leave_out(path, f"this visit has another T1: {best.name}")
            else:
                draft.leave_out(path, "neither t1-linear's T1w nor t1-freesurfer's orig.mgz")
    return label_by_user_tables(draft, download, rules)


def _visit(path: Path) -> tuple[str, str] | None:
    found = _VISIT.findall(path.as_posix())
    with_session = [names for names in found if names[1]]
    if not found:
        return None
    subject, session = (with_session or found)[-1]
    return canonical_id(subject), session


def _preference(path: Path) -> int | None:
    text = path.as_posix()
    return next((place for place, image in enumerate(_IMAGES) if image.search(text)), None)


def _rank(path: Path) -> tuple:
    return _preference(path), "desc-Crop" in path.name, natural_key(path.name), path


def _tables_of_bids_beside(download: Download) -> list[Path]:
    """Find the tables of the source BIDS dataset: a sibling, or the parent of derivatives."""
    root = download.root.parent if download.root.name == "subjects" else download.root
    around = [up.parent for up in (root, *root.parents) if up.name == "derivatives"]
    datasets = around[:1] or [table.parent for table in root.parent.glob("*/participants.tsv")]
    return bids.own_tables(index_folder(datasets[0]), datasets[0]) if len(datasets) == 1 else []
