"""Diagnoses for scans that are known by their subject and the name of their session."""

import datetime
import math
from collections import defaultdict
from dataclasses import replace

from neurocae.cohort.importers import history
from neurocae.cohort.importers.findings import Findings, Scan
from neurocae.cohort.importers.history import Visit
from neurocae.cohort.importers.session_tables import WHOLE, Person, read_people
from neurocae.cohort.label_rules import Rules
from neurocae.cohort.progression import Label, label_mci, months_between
from neurocae.cohort.tables.names import person_key, session_key, session_months


def label_sessions(findings: Findings, rules: Rules) -> None:
    """Fill in the scans of `findings` from its tables."""
    people = read_people(findings.tables)
    visits = [visit for person in people.values() for visit in person.values()]
    last_date = max((visit.date for visit in visits if visit.date), default=None)
    subjects = defaultdict(list)
    for scan in findings.scans:
        subjects[person_key(scan.subject)].append(scan)
    for subject, scans in subjects.items():
        _label_person(scans, people.get(subject, {}), last_date, rules)

    if any(visit.session and visit.diagnosis == "MCI" for visit in visits):
        findings.notes.append(history.progression_note(last_date, rules))
    if len(findings.scans) > len(subjects) and any(v.diagnosis and not v.session for v in visits):
        findings.notes.append(
            "A person's one diagnosis holds for all of their sessions, unless those have their own."
        )


def _label_person(
    scans: list[Scan], person: Person, last_date: datetime.date | None, rules: Rules
) -> None:
    whole = person.get(WHOLE)
    visits = [person[key] for key in sorted(person) if key != WHOLE]
    first = min(
        session_key(name)
        for name in [scan.session for scan in scans] + [visit.session for visit in visits]
    )
    has_history = any(visit.diagnosis for visit in visits)
    for scan in scans:
        # A dataset without sessions holds the first visit.
        key = (
            session_key(scan.session)
            if scan.session or not visits
            else session_key(visits[0].session)
        )
        visit, is_first = person.get(key), key == first or not scan.session
        _describe(scan, visit, whole, is_first=is_first)
        scan.sex = history.first_known(each.sex for each in [visit, whole, *visits] if each)

        diagnosed = visit if visit and visit.diagnosis else None
        if not diagnosed and visit and visit.date:
            diagnosed = history.nearest_diagnosed(visits, visit.date, rules)
        if not diagnosed and whole and whole.diagnosis and (is_first or not has_history):
            diagnosed = whole
        if not diagnosed:
            scan.reason = "no diagnosis for this session" if person else "not in the tables"
        elif diagnosed.diagnosis != "MCI":
            scan.diagnosis = diagnosed.diagnosis
        elif not has_history:
            scan.diagnosis, scan.reason = "MCI", "no history of diagnoses"
        else:
            start = visit or replace(diagnosed, session=scan.session)
            scan.diagnosis, scan.reason = _progression(start, visits, last_date, rules)


def _describe(scan: Scan, visit: Visit | None, whole: Visit | None, *, is_first: bool) -> None:
    if whole:
        months = session_months(scan.session)
        scan.site = whole.site
        if is_first or months is not None:
            scan.age = round(whole.age + (months or 0) / 12, 2)
        if is_first and whole.date:
            scan.date = whole.date.isoformat()
    if visit:
        scan.site = visit.site or scan.site
        scan.age = scan.age if math.isnan(visit.age) else visit.age
        scan.date = visit.date.isoformat() if visit.date else scan.date


def _progression(
    start: Visit, visits: list[Visit], last_date: datetime.date | None, rules: Rules
) -> Label:
    """Count months by dates; where one is missing by the sessions' names, or else by ages."""
    diagnosed = [visit for visit in visits if visit.diagnosis]
    if start.date and last_date and all(visit.date for visit in diagnosed):
        return history.label_by_date(diagnosed, start.date, last_date, rules)
    by_name = [session_months(visit.session) for visit in [start, *diagnosed]]
    by_age = [None if math.isnan(visit.age) else visit.age * 12 for visit in [start, *diagnosed]]
    for clock in (by_name, by_age):
        months = [month for month in clock if month is not None]
        if len(months) == len(clock):
            elapsed = [round(month - months[0], 6) for month in months[1:]]
            left = months_between(start.date, last_date) if start.date and last_date else None
            diagnoses = zip(elapsed, (visit.diagnosis for visit in diagnosed), strict=True)
            return label_mci(diagnoses, months_to_last_date=left, horizon=rules.horizon)
    return Label("MCI", "its sessions have no dates, ages or names such as M12 to count months by")
