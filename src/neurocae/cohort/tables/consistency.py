"""Contradictions between the rows of a cohort table."""

import math
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from neurocae.cohort.tables.names import person_key, session_key

type Contradiction = tuple[str, list[int]]


def contradictions(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    """Each contradiction as a message, with the rows that it concerns."""
    named = cohort[cohort["subject"] != ""]
    yield from _two_spellings(named)
    yield from _two_diagnoses(named[named["diagnosis"] != ""])


def _two_spellings(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    people: dict[str, dict[str, int]] = defaultdict(dict)
    for row, subject in zip(cohort["row"].tolist(), cohort["subject"].tolist(), strict=True):
        people[person_key(subject)].setdefault(subject, row)
    for spellings in people.values():
        if len(spellings) > 1:
            yield (
                f"the IDs {' and '.join(map(repr, spellings))} differ only in letter case or "
                "spelling, and one person under two IDs would be both trained and tested on. "
                "Write one ID for one person, and clearly different IDs for two.",
                list(spellings.values()),
            )


def _two_diagnoses(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    visits: dict[tuple, dict[str, int]] = defaultdict(dict)
    columns = (cohort[name].tolist() for name in ("row", "subject", "diagnosis"))
    when = zip(*(cohort[name].tolist() for name in ("session", "date", "age")), strict=True)
    for row, subject, diagnosis, (session, date, age) in zip(*columns, when, strict=True):
        marks = [mark for mark in (session and session_key(session), date) if mark]
        for mark in marks or [None if math.isnan(age) else age]:
            visits[subject, mark].setdefault(diagnosis, row)
    for (subject, _), diagnoses in visits.items():
        if len(diagnoses) > 1:
            yield (
                f"two diagnoses for one visit of {subject!r}: {' and '.join(diagnoses)}. "
                "Correct one, or give each visit its own session and date.",
                list(diagnoses.values()),
            )
