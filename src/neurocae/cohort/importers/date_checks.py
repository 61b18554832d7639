"""Finding mistyped dates, and the day on which a study's tables really end.

Progression is censored by that day, so one wrong year would otherwise relabel everyone.
"""

import datetime
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from neurocae.cohort.importers.visit_history import Visit
from neurocae.cohort.label_rules import GRACE_MONTHS
from neurocae.cohort.parsing.identifiers import DAYS_PER_MONTH

ON_SCHEDULE_DAYS = 9 * DAYS_PER_MONTH
"""A date this near to where the person's other visits put it is confirmed by them."""
MISTYPED_DAYS = 18 * DAYS_PER_MONTH
"""Visits are postponed by a year, but a date further off than this is wrong."""
ISOLATED_SPACINGS = 8
"""A last date is doubtful after a gap of this many mean intervals between the others."""
_NOTES = 20

type Schedule = Callable[[Sequence[Visit]], Sequence[float | None]]
"""The months of one person's visits on a clock other than their dates, where one is known."""


@dataclass(frozen=True)
class TableEnd:
    """The last date of a study's tables, with notes on the dates that were corrected."""

    date: datetime.date | None = None
    stated: datetime.date | None = None
    """The latest date as it is written, mistyped or not."""
    notes: Sequence[str] = ()


def check_dates(people: Iterable[Sequence[Visit]], schedule: Schedule) -> TableEnd:
    """Replace each mistyped date by the one that the visit was due on, or by none."""
    dated = [visits for each in people if (visits := [visit for visit in each if visit.date])]
    everyone = [visit for visits in dated for visit in visits]
    if not everyone:
        return TableEnd()
    stated = max(map(_day, everyone))
    tomorrow = _tomorrow()
    due = _due_days(dated, schedule, tomorrow)

    notes, ends = [], []
    for visit in everyone:
        day, expected = _day(visit), due.get(visit)
        if day > tomorrow or (expected and abs(day - expected) > MISTYPED_DAYS):
            cause = "is in the future" if day > tomorrow else "does not fit the other visits"
            known = expected and expected <= tomorrow
            visit.mistyped_date = visit.date
            visit.date = datetime.date.fromordinal(expected) if expected and known else None
            taken = f"taken as {visit.date}" if visit.date else "ignored"
            notes.append(f"{_where(visit)}: {visit.mistyped_date} {cause}, and is {taken}.")
        if visit.date:
            is_late = expected and _day(visit) - expected > ON_SCHEDULE_DAYS
            ends.append((expected if expected and is_late else _day(visit), visit))
    ends.sort(key=lambda end: end[0], reverse=True)
    isolated = _count_isolated(ends, due, schedule)
    for _, visit in ends[:isolated]:
        visit.is_doubtful = True
        notes.append(
            f"{_where(visit)}: {visit.date} is long after every other date, and does not count "
            "for progression."
        )
    if len(notes) > _NOTES:
        notes[_NOTES:] = [f"And {len(notes) - _NOTES} more such dates."]
    end = datetime.date.fromordinal(ends[isolated][0]) if ends else None
    return TableEnd(end, datetime.date.fromordinal(stated), notes)


def is_in_future(date: datetime.date) -> bool:
    return date.toordinal() > _tomorrow()


def _tomorrow() -> int:
    """Return the last day that may have begun in any time zone."""
    return datetime.date.today().toordinal() + 1


def _day(visit: Visit) -> int:
    assert visit.date
    return visit.date.toordinal()


def _where(visit: Visit) -> str:
    return f"{visit.sheet.path}, row {visit.row}"


def _due_days(people: list[list[Visit]], schedule: Schedule, tomorrow: int) -> dict[Visit, int]:
    """Estimate the day on which each visit was due, from the subject's other visits."""
    middle = statistics.median_low(_day(visit) for visits in people for visit in visits)
    due: dict[Visit, int] = {}
    fits = []
    for visits in people:
        starts = {
            visit: _day(visit) - round(months * DAYS_PER_MONTH)
            for visit, months in zip(visits, schedule(visits), strict=True)
            if months is not None and months < 1200
        }
        past = {visit: start for visit, start in starts.items() if _day(visit) <= tomorrow}
        if len(starts) < 2 or not past:
            continue
        votes = {
            visit: sum(abs(start - other) <= ON_SCHEDULE_DAYS for other in past.values())
            for visit, start in past.items()
        }
        # Where two dates are one against one, the more ordinary for this study is believed.
        anchor = max(past, key=lambda visit: (votes[visit], -abs(_day(visit) - middle)))
        for visit, start in starts.items():
            if visit is not anchor or votes[anchor] > 1:
                due[visit] = _day(visit) - start + past[anchor]
        fits.append(all(abs(start - past[anchor]) <= MISTYPED_DAYS for start in past.values()))
    # Where most people are off schedule, the names are no months: M2 is a second measurement.
    return {} if fits.count(False) > max(1, len(fits) / 2) else due


def _count_isolated(
    ends: list[tuple[int, Visit]], due: dict[Visit, int], schedule: Schedule
) -> int:
    """Count the latest dates that are outliers, with no other visit to confirm them."""
    isolated = 0
    for count in range(1, min(len(ends) // 5, 3 + len(ends) // 200) + 1):
        (day, visit), next_day = ends[count - 1], ends[count][0]
        (months,) = schedule([visit])
        if visit in due:
            break
        others = {other for other, _ in ends[count:]}
        spacing = max(next_day - min(others), 365) / len(others)
        # A visit named m120 may well come ten years after the others' last.
        gap = day - next_day - (months or 0) * DAYS_PER_MONTH
        if gap > max(GRACE_MONTHS * DAYS_PER_MONTH, ISOLATED_SPACINGS * spacing):
            isolated = count
    return isolated
