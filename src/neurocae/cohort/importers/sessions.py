"""Labelling of scans by subject and session, with sessions timed by date, name or age."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from neurocae.cohort.importers import visit_history
from neurocae.cohort.importers.date_checks import TableEnd, check_dates
from neurocae.cohort.importers.further_columns import combined, is_unknown
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.session_tables import Person, read_people
from neurocae.cohort.importers.visit_history import Visit
from neurocae.cohort.label_rules import GRACE_MONTHS, Label, LabelRules, label_mci, months_between
from neurocae.cohort.parsing.identifiers import (
    DAYS_PER_MONTH,
    session_key,
    session_months,
    session_name,
    subject_key,
)

CAPPED_AGE = 89
"""BIDS writes this for every age above it."""
_FIRST = re.compile(r"pre|init|first|base|screen|entry|enrol")


def schedule(visits: Sequence[Visit]) -> list[float | None]:
    """Return each visit's month by session name, or else by age, unless an age is repeated."""
    by_name = [session_months(visit.session) for visit in visits]
    ages = [visit.age for visit in visits if visit.session and visit.age < CAPPED_AGE]
    if any(months is not None for months in by_name) or len(set(ages)) < max(2, len(ages)):
        return by_name
    return [
        (visit.age - min(ages)) * 12 if visit.session and visit.age < CAPPED_AGE else None
        for visit in visits
    ]


def months_by_name(visit: Visit) -> float | None:
    is_screening = session_key(visit.session) == session_key("screening")
    return 0 if is_screening else session_months(visit.session)


def months_from(start: Visit, visit: Visit) -> float | None:
    """Count the months between visits by date, session name or age; None if they share none."""
    if start.date and visit.date:
        return months_between(start.date, visit.date)
    first, second = months_by_name(start), months_by_name(visit)
    if first is not None and second is not None:
        return round(second - first, 6)
    if session_key(start.session) == session_key(visit.session):
        return 0
    by_age = round((visit.age - start.age) * 12, 6)
    return None if math.isnan(by_age) else by_age


def in_order(sessions: Iterable[str], visits: dict[tuple, Visit]) -> list[tuple]:
    """Return the keys of the scans' sessions and of the tables' visits, earliest first."""
    names = {key: visit.session for key, visit in visits.items()}
    names |= {session_key(session): session for session in sessions if session}
    known = [visits.get(key) for key in names]
    dated = all(visit and visit.date for visit in known)
    aged = all(visit and not math.isnan(visit.age) for visit in known)

    def when(key: tuple) -> tuple:
        name = session_name(names[key])
        # By the alphabet alone, post would come before pre.
        by_name = min(key, (1, 0)) if _FIRST.match(name) else key
        return visits[key].date if dated else 0, visits[key].age if aged else 0, by_name, key

    return sorted(names, key=when)


_DAY = re.compile(r"(19|20)\d\d-?\d\d-?\d\d")


def label_sessions(draft: ImportDraft, rules: LabelRules) -> None:
    """Fill in the scans of `draft` from its tables."""
    if not draft.tables:
        return
    people = read_people(draft.tables)
    end = check_dates(map(_rows, people.values()), schedule)
    subjects = defaultdict(list)
    for scan in draft.scans:
        subjects[subject_key(scan.subject)].append(scan)
    orders = {
        subject: in_order((scan.session for scan in scans), people[subject].visits)
        if subject in people
        else []
        for subject, scans in subjects.items()
    }
    # Someone whose first scan is missing starts at a session that is a follow-up for others.
    follow_ups = {key for order in orders.values() for key in order[1:]}
    follow_ups -= {session_key(s.session) for s in draft.scans if _DAY.match(s.session)}
    for subject, scans in subjects.items():
        if subject not in people:
            for scan in scans:
                scan.reason = "not in the tables"
            continue
        first = next((key for key in orders[subject][:1] if key not in follow_ups), None)
        _label_person(scans, people[subject], first, end, rules)

    draft.notes += end.notes
    visits = [visit for person in people.values() for visit in _rows(person)]
    if any(visit.session and visit.diagnosis == "MCI" for visit in visits):
        draft.notes.append(visit_history.progression_note(end.date, rules))
    if len(draft.scans) > len(subjects) and any(v.diagnosis and not v.session for v in visits):
        draft.notes.append(
            "A person's one diagnosis holds for all of their sessions, unless those have their own."
        )


def _rows(person: Person) -> list[Visit]:
    return [*person.visits.values(), *([person.overall] if person.overall else [])]


def _label_person(
    scans: list[Scan], person: Person, first: tuple | None, end: TableEnd, rules: LabelRules
) -> None:
    visits = [person.visits[key] for key in in_order([], person.visits)]
    has_history = any(visit.diagnosis for visit in visits)
    overall = person.overall.diagnosis if person.overall else ""
    blank = Visit(sheet=_rows(person)[0].sheet, row=0)
    unlisted = [replace(blank, session=scan.session) for scan in scans]
    for scan, stand_in in zip(scans, unlisted, strict=True):
        visit = person.visits.get(session_key(scan.session), stand_in)
        if visits and not scan.session:  # A dataset without sessions holds the first visit.
            visit = visits[0]
        months = _months_since_baseline(visit, person, first) if scan.session else 0
        is_baseline = months is not None and months * DAYS_PER_MONTH <= rules.window
        is_first = months == 0 or session_key(scan.session) == first
        if person.overall and is_first and not visit.date:
            visit = replace(
                visit, date=person.overall.date, mistyped_date=person.overall.mistyped_date
            )
        _fill_demographics(scan, visit, person, months)
        scan.further = _further_cells(visit, person, is_baseline=is_baseline)

        diagnosis = visit.diagnosis
        if not diagnosis and visit.date:
            nearest = visit_history.nearest_diagnosed(visits, visit.date, rules)
            diagnosis = nearest.diagnosis if nearest else ""
        if not diagnosis:
            scan.legacy.diagnosis = overall or person.baseline
            if is_baseline:
                diagnosis = person.baseline or overall
            elif not has_history and person.baseline in ("", overall):
                diagnosis = overall

        if not diagnosis and person.baseline and not has_history:
            scan.reason = "no diagnosis for this session, only one at baseline"
        elif not diagnosis:
            scan.reason = "no diagnosis for this session"
        elif diagnosis != "MCI":
            scan.diagnosis = diagnosis
        elif not has_history:
            scan.diagnosis, scan.reason = "MCI", "no history of diagnoses"
        else:
            _label_progression(scan, replace(visit, age=scan.age), [*visits, *unlisted], end, rules)


def _months_since_baseline(visit: Visit, person: Person, first: tuple | None) -> float | None:
    if (months := months_by_name(visit)) is not None:
        return months
    if session_key(visit.session) == first:
        return 0
    baseline = person.visits.get(first) if first else None
    if baseline and baseline.date and visit.date:
        return months_between(baseline.date, visit.date)
    return None


def _fill_demographics(scan: Scan, visit: Visit, person: Person, months: float | None) -> None:
    rows = [visit, *([person.overall] if person.overall else [])]
    scan.site = visit_history.first_known(row.site for row in rows)
    scan.sex = visit_history.first_known(row.sex for row in [*rows, *person.visits.values()])
    scan.date = visit.date.isoformat() if visit.date else ""
    scan.legacy.date = visit.mistyped_date.isoformat() if visit.mistyped_date else ""
    scan.age = visit.age
    if math.isnan(visit.age) and months is not None:
        scan.age = round(person.baseline_age + months / 12, 2)


def _further_cells(visit: Visit, person: Person, *, is_baseline: bool) -> dict[str, str]:
    """Join the visit's cells to the person's. A score from enrolment is not a later visit's."""
    overall = person.overall.further if person.overall else {}
    if not is_baseline:
        by_visit = {name.casefold() for other in person.visits.values() for name in other.further}
        overall = {name: cell for name, cell in overall.items() if name.casefold() not in by_visit}
    return combined(visit.further, overall)


def _label_progression(
    scan: Scan, start: Visit, visits: list[Visit], end: TableEnd, rules: LabelRules
) -> None:
    elapsed = {visit: months_from(start, visit) for visit in visits if not visit.is_doubtful}
    if any(months is None and visit.diagnosis for visit, months in elapsed.items()):
        reason = "its sessions have no dates, ages or names such as M12 to count months by"
        scan.diagnosis, scan.reason = "MCI", reason
        return
    timed = {visit: months for visit, months in elapsed.items() if months is not None}
    diagnoses = [(months, visit.diagnosis) for visit, months in timed.items() if visit.diagnosis]

    late = rules.horizon + GRACE_MONTHS
    if others := [name for at, name in diagnoses if 0 < at <= late and is_unknown(name)]:
        scan.diagnosis, scan.reason = "MCI", f"another diagnosis follows: {others[0]}"
        return

    def label(left: float | None) -> Label:
        return label_mci(
            diagnoses,
            months_to_last_date=left,
            months_followed=max(timed.values(), default=0),
            horizon=rules.horizon,
        )

    # Any dated visit places an undated scan in the calendar.
    dated = [(visit.date, months) for visit, months in timed.items() if visit.date]
    date, offset = (start.date, 0) if start.date else dated[0] if dated else (None, 0)
    left = offset + months_between(date, end.date) if date and end.date else None
    scan.diagnosis, scan.reason = label(left)
    if not start.date or end.stated != end.date:
        scan.legacy.diagnosis = label(math.inf).diagnosis
