"""ADNI's tables taken together: one dated history of diagnoses for each subject."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dateutil.relativedelta import relativedelta

from neurocae.cohort.importers.adni_sheets import is_collection, read_clinical, read_collection
from neurocae.cohort.importers.date_checks import TableEnd, check_dates
from neurocae.cohort.importers.history import Visit
from neurocae.cohort.tables.names import session_key, session_months
from neurocae.cohort.tables.sheet import raise_problems


@dataclass
class AdniTables:
    visits: dict[int, list[Visit]] = field(default_factory=lambda: defaultdict(list))
    """By RID, in order of date. Each `age` is the age at baseline."""
    images: dict[int, Visit] = field(default_factory=dict)
    """By image ID. Each `diagnosis` is the enrolment group."""
    end: TableEnd = field(default_factory=TableEnd)
    undated: int = 0
    """Diagnoses that could not be placed in time."""


def read_adni_tables(paths: Sequence[Path]) -> AdniTables:
    tables, sheets = AdniTables(), []
    screened: list[tuple[int, Visit, str]] = []
    for path in paths:
        if is_collection(path):
            sheet, images = read_collection(path)
            tables.images |= images
        else:
            sheet, rows = read_clinical(path)
            for subject, visit, screening in rows:
                tables.visits[subject].append(visit)
                if screening and session_months(visit.session) == 0:
                    screened.append((subject, visit, screening))
        sheets.append(sheet)
    everyone = [visit for visits in tables.visits.values() for visit in visits]
    tables.end = check_dates(tables.visits.values(), _schedule)
    for subject, visits in tables.visits.items():
        _fill_dates(visits)
        tables.visits[subject] = _one_diagnosis_a_day(visits)
    for subject, baseline, screening in screened:  # DX_bl only stands in for a missing DX
        same_visit = (v for v in tables.visits[subject] if session_months(v.session) == 0)
        if not any(visit.diagnosis for visit in same_visit):
            baseline.diagnosis = screening
    tables.undated = sum(bool(visit.diagnosis and not visit.date) for visit in everyone)
    raise_problems(*sheets)
    return tables


def _schedule(visits: Sequence[Visit]) -> list[float | None]:
    """Codes such as y1 count from the start of a phase, and not from baseline."""
    return [None if v.session.startswith("y") else session_months(v.session) for v in visits]


def _fill_dates(visits: list[Visit]) -> None:
    """Date a visit that has none by another row of the same visit, or else by its month."""
    dated = {session_key(visit.session): visit.date for visit in visits if visit.date}
    baseline = dated.get(session_key("bl"))
    for visit in visits:
        if not visit.date and visit.session:
            visit.date = dated.get(session_key(visit.session))
            months = session_months(visit.session)
            if not visit.date and baseline and months and months < 1200:
                visit.date = baseline + relativedelta(months=round(months))


def _one_diagnosis_a_day(visits: list[Visit]) -> list[Visit]:
    """The dated visits in order. Where screening and baseline share a day, baseline holds."""
    ordered = sorted(
        (visit for visit in visits if visit.date),
        key=lambda visit: (visit.date, session_key(visit.session)),
    )
    diagnosed: dict[datetime.date | None, Visit] = {}
    for visit in (visit for visit in ordered if visit.diagnosis):
        earlier = diagnosed.setdefault(visit.date, visit)
        if earlier is visit:
            continue
        if (
            session_key(earlier.session) == session_key("sc") != session_key(visit.session)
            or earlier.mistyped_date
        ):
            earlier.diagnosis, diagnosed[visit.date] = "", visit
        elif visit.mistyped_date:
            visit.diagnosis = ""
        elif earlier.diagnosis != visit.diagnosis:
            visit.contradicts(earlier)
    return ordered
