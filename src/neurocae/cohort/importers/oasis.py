"""The OASIS-1 and OASIS-2 importer: one image for each session, labelled by its CDR."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.sessions import label_sessions
from neurocae.cohort.importers.visit_history import Visit, visits_of
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.identifiers import natural_key
from neurocae.cohort.parsing.sheet import columns_of, raise_problems, read_sheet
from neurocae.support.errors import UserError
from neurocae.support.plurals import counted

# The Analyze headers are wrong: the true voxel-to-world rows are 0 0 -1, 1 0 0 and 0 1 0.
OASIS1_ORIENTATION = "ASL"

_SESSION = re.compile(r"(?i)(OAS[12]_\d{4})_(MR\d{1,2})(?!\d)")
_HEADINGS = {
    "id": ("MRI ID", "ID"),
    "rating": ("CDR",),
    "age": ("Age",),
    "sex": ("M/F", "Sex", "Gender"),
}
_AVERAGED = re.compile(r"(?i)_sbj_111\.")
_RAW = re.compile(r"(?i)mpr-\d+\.nifti\.")


def recognises(download: Download) -> bool:
    return any(_session_of(path, download) for path in download.images)


def import_oasis(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    tables = list(paths) or download.find_tables(
        _HEADINGS, {"id", "rating", "age"}.issubset, named="oasis_(cross|long)(?!.*(reliab|facts))"
    )
    if not tables:
        raise UserError(
            f"{download.root} is an OASIS download with no table in or beside it. Put "
            "oasis_cross-sectional or oasis_longitudinal (CSV or xlsx) there, or name it with "
            "--table."
        )
    draft = ImportDraft("OASIS", tables=tables)
    _take_one_image_a_session(download, draft)
    releases = sorted({f"OASIS-{scan.subject[3]}" for scan in draft.scans})
    draft.study = " and ".join(releases) or "OASIS"
    if any("rating" in columns_of(table, _HEADINGS) for table in tables):
        _label_by_rating(draft, rules)
    else:  # the user's own diagnoses
        label_sessions(draft, rules)
    return draft


def _session_of(path: Path, download: Download) -> tuple[str, str] | None:
    # The download's own name counts: it may be one session's folder.
    found = _SESSION.findall(path.relative_to(download.root.parent).as_posix())
    return (found[-1][0].upper(), found[-1][1].upper()) if found else None


def _take_one_image_a_session(download: Download, draft: ImportDraft) -> None:
    sessions = defaultdict(list)
    for path in download.images:
        name = IMAGE_SUFFIX.sub("", path.name)
        if not (session := _session_of(path, download)):
            draft.leave_out(path, "no OASIS session, such as OAS1_0001_MR1, is in its path")
        elif _AVERAGED.search(path.name) or _RAW.match(path.name) or _SESSION.fullmatch(name):
            sessions[session].append(path)
        else:
            draft.leave_out(path, "neither OASIS-1's *_sbj_111 nor OASIS-2's mpr-1.nifti")
    for (subject, name), images in sessions.items():
        best, *others = sorted(images, key=lambda path: (natural_key(path.name), path))
        is_analyze = _AVERAGED.search(best.name) and ".img" in best.name.lower()
        orientation = OASIS1_ORIENTATION if is_analyze else ""
        draft.scans.append(Scan(subject=subject, session=name, path=best, orientation=orientation))
        for other in others:
            draft.leave_out(other, f"this visit has another T1: {best.name}")


def _label_by_rating(draft: ImportDraft, rules: LabelRules) -> None:
    visits = _read_visits(draft.tables)
    for scan in draft.scans:
        visit = visits.pop(f"{scan.subject}_{scan.session}", None)
        if not visit:
            scan.reason = "not in the table"
            continue
        scan.age, scan.sex = visit.age, visit.sex
        if not visit.diagnosis:
            scan.reason = "no CDR"
        elif visit.age < rules.min_age:
            scan.reason = too_young(rules)
        elif math.isnan(visit.age) and rules.min_age:
            scan.reason = f"no age, so maybe under {rules.min_age:g}"
        else:
            scan.diagnosis = visit.diagnosis
    draft.notes.append("CDR 0 is NC, and a CDR above 0 is AD.")
    draft.notes += min_age_notes(rules)
    if visits:
        draft.notes.append(f"No scan was found for {counted(len(visits), 'row')} of the table.")


def too_young(rules: LabelRules) -> str:
    return f"under {rules.min_age:g} years old"


def min_age_notes(rules: LabelRules) -> list[str]:
    note = (
        f"Only people of {rules.min_age:g} and over are labelled, so that a model cannot pass "
        "by telling young from old; --min-age changes that."
    )
    return [note] if rules.min_age else []


def _read_visits(paths: Sequence[Path]) -> dict[str, Visit]:
    sheets = [read_sheet(path, _HEADINGS, required=("id", "rating", "age")) for path in paths]
    visits: dict[str, Visit] = {}
    for sheet in sheets:
        ratings = sheet.parse("rating", partial(values.number, what="CDR", most=3), math.nan)
        diagnoses = ["" if math.isnan(cdr) else "AD" if cdr else "NC" for cdr in ratings]
        for visit in visits_of(sheet, sheet.parse("id", _session_id, ""), diagnoses):
            known = visits.setdefault(visit.session, visit)
            if not known.diagnosis:
                visits[visit.session] = visit
            elif visit.session and visit.diagnosis not in ("", known.diagnosis):
                visit.contradicts(known)
    raise_problems(*sheets)
    return visits


def _session_id(cell: str) -> str:
    if not _SESSION.fullmatch(cell):
        raise ValueError(f"{cell[:60]!r} is no OASIS session. Write it as in OAS1_0001_MR1.")
    return cell.upper()
