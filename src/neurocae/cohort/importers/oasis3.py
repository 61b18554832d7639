"""The OASIS-3 importer: one T1 for each MR session, with the nearest clinical rating."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers import visit_history
from neurocae.cohort.importers.best_t1 import take_best, why_not_t1
from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.oasis import min_age_notes, too_young
from neurocae.cohort.importers.oasis3_tables import (
    OTHER,
    Participant,
    find_oasis3_tables,
    has_ratings,
    read_participants,
)
from neurocae.cohort.importers.plain import label_by_user_tables, user_tables
from neurocae.cohort.label_rules import Label, LabelRules, label_mci
from neurocae.cohort.parsing.identifiers import DAYS_PER_MONTH
from neurocae.support.errors import UserError

_FOLDER = re.compile(r"(?i)(OAS3\d{4})_MR_d(\d{1,6})")
# Some of the study's own files have sess- for ses-.
_BIDS_NAME = re.compile(r"(?i)sub-(OAS3\d{4})[/_]sess?-d(\d{1,6})")
_NOT_RAW = {"derivatives", "sourcedata"}


def recognises(download: Download) -> bool:
    return any(_session_of(path, download) and _is_t1(path) for path in download.images)


def is_rated(download: Download, paths: Sequence[Path]) -> bool:
    """Whether the study's clinical ratings are among the tables, named or found."""
    return any(map(has_ratings, paths or find_oasis3_tables(download)))


def import_oasis3(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    found = find_oasis3_tables(download)
    if not paths and not any(map(has_ratings, found)):
        paths = user_tables(download)
    draft = ImportDraft("OASIS-3", tables=list(paths) or found)
    _take_one_t1_a_session(download, draft)
    if paths and not any(map(has_ratings, paths)):
        return label_by_user_tables(draft, download, rules)
    people = read_participants(draft.tables)
    if not any(person.visits for person in people.values()):
        raise UserError(
            f"{download.root} is an OASIS-3 download with no clinical ratings in or beside it. Put "
            "OASIS3_UDSb4_cdr.csv or the ADRC Clinical Data table there, or name it with --table."
        )
    for scan in draft.scans:
        _label(scan, people.get(scan.subject, Participant()), rules)
    draft.notes.append(
        f"A scan takes the nearest rating within {rules.window:g} days. CDR 0 is NC; above 0 it is "
        "AD, unless dx1 is uncertain (MCI) or names another disease (unlabelled)."
    )
    if any(scan.diagnosis.endswith("MCI") for scan in draft.scans):
        draft.notes.append(visit_history.progression_note(None, rules))
    draft.notes += min_age_notes(rules)
    return draft


def _session_of(path: Path, download: Download) -> tuple[str, int] | None:
    """Parse the subject and the days since entry. A file's name may differ from its folder's."""
    inside = path.relative_to(download.root.parent)
    if _NOT_RAW & set(inside.parts[1:]):
        return None
    found = _FOLDER.findall(inside.as_posix()) or _BIDS_NAME.findall(inside.as_posix())
    return (found[-1][0].upper(), int(found[-1][1])) if found else None


def _is_t1(path: Path) -> bool:
    """Accept a raw T1 image, or a file that the user has named after its session."""
    return not why_not_t1(path) or bool(_FOLDER.fullmatch(IMAGE_SUFFIX.sub("", path.name)))


def _take_one_t1_a_session(download: Download, draft: ImportDraft) -> None:
    sessions = defaultdict(list)
    for path in download.images:
        if not (session := _session_of(path, download)):
            draft.leave_out(path, "not a raw image of an MR session such as OAS30001_MR_d0129")
            continue
        sessions[session].append(path)
        if not _is_t1(path):
            draft.leave_out(path, why_not_t1(path))
    for (subject, day), images in sessions.items():
        t1s = filter(_is_t1, images)
        if scans := [Scan(subject=subject, session=f"d{day:04}", path=path) for path in t1s]:
            best = take_best(scans, draft)
            best.legacy.copies = [path for path in images if path != best.path]


def _label(scan: Scan, person: Participant, rules: LabelRules) -> None:
    day = int(scan.session.removeprefix("d"))
    nearest_first = sorted(person.visits, key=lambda other: (abs(other - day), other))
    ages = [person.entry_age + day / 365.25]
    ages += [person.visits[other].age + (day - other) / 365.25 for other in nearest_first]
    scan.age = next((round(age, 1) for age in ages if not math.isnan(age)), math.nan)
    scan.sex = person.sex

    rated = next((other for other in nearest_first if person.visits[other].diagnosis), None)
    if rated is None:
        label = Label("", "no CDR" if person.visits else "not in the tables")
    elif abs(rated - day) > rules.window:
        label = visit_history.outside_window(rules)
    elif person.visits[rated].diagnosis == OTHER:
        label = Label("", "dx1 names another disease, or does not fit the CDR")
    elif scan.age < rules.min_age:
        label = Label("", too_young(rules))
    elif person.visits[rated].diagnosis == "MCI":
        label = _progression(day, person, rules)
    else:
        label = Label(person.visits[rated].diagnosis)
    scan.diagnosis, scan.reason = label


def _progression(day: int, person: Participant, rules: LabelRules) -> Label:
    diagnoses = []
    for other, visit in sorted(person.visits.items()):
        if visit.diagnosis == OTHER and other > day:
            break  # From here on, neither stable nor on the way to Alzheimer's.
        if visit.diagnosis not in ("", OTHER):
            diagnoses.append(((other - day) / DAYS_PER_MONTH, visit.diagnosis))
    followed = (max(person.visits) - day) / DAYS_PER_MONTH
    return label_mci(
        diagnoses, months_to_last_date=None, months_followed=followed, horizon=rules.horizon
    )
