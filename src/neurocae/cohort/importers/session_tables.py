"""Reading tables of subjects and their named sessions, as BIDS keeps them."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from neurocae.cohort.importers import visit_history
from neurocae.cohort.importers.download import columns_or_none
from neurocae.cohort.importers.further_columns import combined, further_cells
from neurocae.cohort.importers.visit_history import Visit
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.identifiers import session_key, subject_key
from neurocae.cohort.parsing.sheet import Sheet, raise_problems, read_sheet
from neurocae.cohort.table import HEADINGS, diagnosis_or_text


def _marked(names: Sequence[str], *marks: str) -> tuple[str, ...]:
    """Build headings such as diagnosis_bl, diagnosis_at_baseline and baseline_diagnosis."""
    forms = ("{name}_{mark}", "{name}_at_{mark}", "{mark}_{name}")
    return tuple(
        form.format(name=name, mark=mark) for mark in marks for name in names for form in forms
    )


_DIAGNOSIS = HEADINGS["diagnosis"]
_ENTRY = ("bl", "baseline", "M00", "M000", "entry", "enrolment", "enrollment", "initial")
_HEADINGS = {
    **{column: HEADINGS[column] for column in ("subject", "session", "date", "sex", "site", "age")},
    "diagnosis": _DIAGNOSIS,
    "baseline": _marked(_DIAGNOSIS, *_ENTRY),
    "screening": _marked(_DIAGNOSIS, "sc", "screening"),
    "baseline_age": _marked(["age"], *_ENTRY),
}
_DIAGNOSES = {"diagnosis", "baseline", "screening"}
_SESSIONS_SUFFIX = "_sessions.tsv"
_IN_BRACKETS = re.compile(rf"[(\[].*\b({'|'.join(_ENTRY)}|screening)\b", re.IGNORECASE)
_ADNI_ID = re.compile(r"\d{3}_s_\d+")


@dataclass
class Person:
    """What the tables record about one subject."""

    visits: dict[tuple, Visit] = field(default_factory=dict)
    """The visits by session key."""
    overall: Visit | None = None
    """The subject's row that names no session."""
    baseline: str = ""
    """The diagnosis at baseline or screening, which says nothing of later visits."""
    baseline_age: float = math.nan


def has_diagnoses(table: Path) -> bool:
    return bool(columns_or_none(table, _HEADINGS) & _DIAGNOSES) and lists_people(table)


def lists_people(table: Path) -> bool:
    return _is_sessions_file(table) or "subject" in columns_or_none(table, _HEADINGS)


def _is_sessions_file(path: Path) -> bool:
    return path.name.startswith("sub-") and path.name.endswith(_SESSIONS_SUFFIX)


def read_people(paths: Sequence[Path]) -> dict[str, Person]:
    """Read participants and sessions tables, by subject key."""
    people: dict[str, Person] = defaultdict(Person)
    at_entry: dict[tuple[str, str], Visit] = {}
    sheets = []
    for path in paths:
        is_sessions_file = _is_sessions_file(path)
        required = ["session" if is_sessions_file else "subject"]
        sheet = read_sheet(
            path, _HEADINGS, required=required, may_be_empty=is_sessions_file, with_others=True
        )
        sheets.append(sheet)
        owner = path.name.removesuffix(_SESSIONS_SUFFIX)
        keys = [
            subject_key(owner if is_sessions_file else subject) for subject in sheet.text("subject")
        ]
        _move_baseline_column(sheet, keys)
        visits, ages = _visits(sheet), sheet.parse("baseline_age", values.age, math.nan)
        for key, visit, age in zip(keys, visits, ages, strict=True):
            if not key:
                sheet.add_problem(
                    "no subject. Write the person's ID, or delete the row.", visit.row
                )
            _add(people[key], visit, age)
        for column in ("baseline", "screening"):
            for key, stated in zip(keys, _at_entry(sheet, column), strict=True):
                _merge(at_entry.setdefault((key, column), stated), stated)
    raise_problems(*sheets)
    for key, person in people.items():
        person.baseline = (
            at_entry[key, "baseline"].diagnosis or at_entry[key, "screening"].diagnosis
        )
    return people


def _move_baseline_column(sheet: Sheet, subjects: list[str]) -> None:
    """Treat `Diagnosis (baseline)`, or an enrolment group such as ADNI's, as screening only."""
    heading = sheet.headings.get("diagnosis", "").casefold()
    is_adni_group = heading == "group" and all(map(_ADNI_ID.fullmatch, subjects))
    is_enrolment = is_adni_group or heading.startswith("research")
    stated = set(zip(subjects, sheet.text("diagnosis"), strict=True))
    never_changes = len(stated) == len(set(subjects))
    if _IN_BRACKETS.search(heading) or (is_enrolment and never_changes):
        sheet.columns["screening"] = sheet.columns.pop("diagnosis")


def _visits(sheet: Sheet) -> list[Visit]:
    sessions = sheet.parse("session", values.optional_text, "")
    diagnoses = sheet.parse("diagnosis", diagnosis_or_text, "")
    visits = visit_history.visits_of(sheet, sessions, diagnoses)
    for visit, cells in zip(visits, further_cells(sheet, diagnoses), strict=True):
        visit.further = cells
    return visits


def _at_entry(sheet: Sheet, column: str) -> list[Visit]:
    """Parse a baseline or screening column. If a better one exists, its oddities are ignored."""
    better = {"diagnosis"} if column == "baseline" else {"diagnosis", "baseline"}
    parser = diagnosis_or_text
    if better & sheet.columns.keys():
        sheet, parser = replace(sheet, problems={}), values.diagnosis
    diagnoses = zip(sheet.rows, sheet.parse(column, parser, ""), strict=True)
    return [Visit(sheet=sheet, row=row, diagnosis=diagnosis) for row, diagnosis in diagnoses]


def _add(person: Person, visit: Visit, baseline_age: float) -> None:
    if visit.session:
        _merge(person.visits.setdefault(session_key(visit.session), visit), visit)
    else:
        person.overall = person.overall or visit
        _merge(person.overall, visit)
    ages = (person.baseline_age, math.nan if visit.session else visit.age, baseline_age)
    person.baseline_age = next((age for age in ages if not math.isnan(age)), math.nan)


def _merge(known: Visit, visit: Visit) -> None:
    """Complete a visit from another row of it."""
    if known.diagnosis and visit.diagnosis and known.diagnosis != visit.diagnosis:
        visit.contradicts(known)
    elif visit.diagnosis and not known.diagnosis:
        known.sheet, known.row, known.diagnosis = visit.sheet, visit.row, visit.diagnosis
    known.date = known.date or visit.date
    known.age = visit.age if math.isnan(known.age) else known.age
    known.sex = known.sex or visit.sex
    known.site = known.site or visit.site
    known.further = combined(known.further, visit.further)
