"""When a person's sessions took place: by their dates, their names or the person's ages."""

import math
import re
from collections.abc import Iterable, Sequence

from neurocae.cohort.importers.history import Visit
from neurocae.cohort.progression import months_between
from neurocae.cohort.tables.names import session_key, session_months, session_name

CAPPED_AGE = 89
"""BIDS writes this for every age above it."""
_FIRST = re.compile(r"pre|init|first|base|screen|entry|enrol")


def schedule(visits: Sequence[Visit]) -> list[float | None]:
    """Months by the sessions' names, or else by ages, unless one age is repeated for all."""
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
    """By the best clock that both have. None where they share none."""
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
    """The keys of the scans' sessions and of the tables' visits, the earliest first."""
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
