"""Diagnoses for scans that are known by their subject and the name of their session."""

import math
import re
from collections import defaultdict
from dataclasses import replace

from neurocae.cohort.importers import history
from neurocae.cohort.importers.date_checks import TableEnd, check_dates
from neurocae.cohort.importers.findings import Findings, Scan
from neurocae.cohort.importers.history import Visit
from neurocae.cohort.importers.session_tables import Person, read_people
from neurocae.cohort.importers.session_times import in_order, months_by_name, months_from, schedule
from neurocae.cohort.label_rules import Rules
from neurocae.cohort.progression import Label, label_mci, months_between
from neurocae.cohort.tables.names import DAYS_PER_MONTH, person_key, session_key

_DAY = re.compile(r"(19|20)\d\d-?\d\d-?\d\d")


def label_sessions(findings: Findings, rules: Rules) -> None:
    """Fill in the scans of `findings` from its tables."""
    people = read_people(findings.tables)
    end = check_dates(map(_rows, people.values()), schedule)
    subjects = defaultdict(list)
    for scan in findings.scans:
        subjects[person_key(scan.subject)].append(scan)
    orders = {
        subject: in_order((scan.session for scan in scans), people[subject].visits)
        if subject in people
        else []
        for subject, scans in subjects.items()
    }
    # Someone whose first scan is missing starts at a session that is a follow-up for others.
    follow_ups = {key for order in orders.values() for key in order[1:]}
    follow_ups -= {session_key(s.session) for s in findings.scans if _DAY.match(s.session)}
    for subject, scans in subjects.items():
        if subject not in people:
            for scan in scans:
                scan.reason = "not in the tables"
            continue
        first = next((key for key in orders[subject][:1] if key not in follow_ups), None)
        _label_person(scans, people[subject], first, end, rules)

    findings.notes += end.notes
    visits = [visit for person in people.values() for visit in _rows(person)]
    if any(visit.session and visit.diagnosis == "MCI" for visit in visits):
        findings.notes.append(history.progression_note(end.date, rules))
    if len(findings.scans) > len(subjects) and any(v.diagnosis and not v.session for v in visits):
        findings.notes.append(
            "A person's one diagnosis holds for all of their sessions, unless those have their own."
        )


def _rows(person: Person) -> list[Visit]:
    return [*person.visits.values(), *([person.whole] if person.whole else [])]


def _label_person(
    scans: list[Scan], person: Person, first: tuple | None, end: TableEnd, rules: Rules
) -> None:
    visits = [person.visits[key] for key in in_order([], person.visits)]
    has_history = any(visit.diagnosis for visit in visits)
    overall = person.whole.diagnosis if person.whole else ""
    blank = Visit(sheet=_rows(person)[0].sheet, row=0)
    unlisted = [replace(blank, session=scan.session) for scan in scans]
    for scan, stand_in in zip(scans, unlisted, strict=True):
        visit = person.visits.get(session_key(scan.session), stand_in)
        if visits and not scan.session:  # A dataset without sessions holds the first visit.
            visit = visits[0]
        months = _months_since_baseline(visit, person, first) if scan.session else 0
        is_baseline = months is not None and months * DAYS_PER_MONTH <= rules.window
        is_first = months == 0 or session_key(scan.session) == first
        if person.whole and is_first and not visit.date:
            visit = replace(visit, date=person.whole.date, mistyped_date=person.whole.mistyped_date)
        _describe(scan, visit, person, months)

        diagnosis = visit.diagnosis
        if not diagnosis and visit.date:
            nearest = history.nearest_diagnosed(visits, visit.date, rules)
            diagnosis = nearest.diagnosis if nearest else ""
        if not diagnosis:
            scan.former.diagnosis = overall or person.baseline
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


def _describe(scan: Scan, visit: Visit, person: Person, months: float | None) -> None:
    rows = [visit, *([person.whole] if person.whole else [])]
    scan.site = history.first_known(row.site for row in rows)
    scan.sex = history.first_known(row.sex for row in [*rows, *person.visits.values()])
    scan.date = visit.date.isoformat() if visit.date else ""
    scan.former.date = visit.mistyped_date.isoformat() if visit.mistyped_date else ""
    scan.age = visit.age
    if math.isnan(visit.age) and months is not None:
        scan.age = round(person.baseline_age + months / 12, 2)


def _label_progression(
    scan: Scan, start: Visit, visits: list[Visit], end: TableEnd, rules: Rules
) -> None:
    elapsed = {visit: months_from(start, visit) for visit in visits if not visit.is_doubtful}
    if any(months is None and visit.diagnosis for visit, months in elapsed.items()):
        reason = "its sessions have no dates, ages or names such as M12 to count months by"
        scan.diagnosis, scan.reason = "MCI", reason
        return
    timed = {visit: months for visit, months in elapsed.items() if months is not None}
    diagnoses = [(months, visit.diagnosis) for visit, months in timed.items() if visit.diagnosis]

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
        scan.former.diagnosis = label(math.inf).diagnosis
