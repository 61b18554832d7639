"""OASIS-3's tables: clinical ratings by days since entry, and each person's sex and age."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from neurocae.cohort.importers.download import Download, columns_or_none, index_folder
from neurocae.cohort.importers.visit_history import Visit
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.identifiers import normalise_text
from neurocae.cohort.parsing.sheet import Sheet, raise_problems, read_sheet

OTHER = "other"
"""The stand-in diagnosis for another disease, or for a CDR that contradicts the diagnosis."""

_LABELS = ("OASIS_session_label", "ADRC_ADRCCLINICALDATA ID", "Label")
_HEADINGS = {
    "subject": ("OASISID", "Subject", "subject_id", "participant_id", *_LABELS),
    "day": ("days_to_visit",),
    "label": _LABELS,
    "rating": ("CDRTOT", "cdr"),
    "cause": ("dx1",),
    "age": ("age at visit",),
    "entry_age": ("AgeatEntry",),
    "sex": ("GENDER", "M/F", "sex"),
}
_NORMAL = re.compile(r"cognitively normal|no dementia|(nc|cn|normal)$")
_ALZHEIMER = re.compile(r"(ad|dat|alzheimer\w*)\b(?!.*cannot be primary)")
_UNCERTAIN = re.compile(r"(unc|incipient|0[.,]5 in memory|mci)(?!.*non.ad)")


@dataclass
class Participant:
    """One subject's visits and demographics."""

    visits: dict[int, Visit] = field(default_factory=dict)
    """The visits by days since entry."""
    entry_age: float = math.nan
    sex: str = ""


def has_ratings(table: Path) -> bool:
    return _are_ratings(columns_or_none(table, _HEADINGS))


def _are_ratings(columns: set[str]) -> bool:
    return columns >= {"subject", "rating"} and bool(columns & {"day", "label"})


def find_oasis3_tables(download: Download) -> list[Path]:
    def fits(columns: set[str]) -> bool:
        return _are_ratings(columns) or columns >= {"subject", "entry_age"}

    # The tables are a download of their own, and lie deep in its folders.
    beside = [path for path in download.root.parent.glob("OASIS3_data_files*") if path.is_dir()]
    tables = [*download.tables, *(table for path in beside for table in index_folder(path).tables)]
    return Download(download.root, tables=tables).find_tables(
        _HEADINGS, fits, named=r"oasis3_udsb4(?!.*dict)"
    )


def read_participants(paths: Sequence[Path]) -> dict[str, Participant]:
    """Read tables of ratings and of demographics, by subject ID."""
    people: dict[str, Participant] = defaultdict(Participant)
    sheets = []
    for path in paths:
        columns = columns_or_none(path, _HEADINGS)
        is_demographics = "entry_age" in columns and not _are_ratings(columns)
        when = "label" if "label" in columns else "day"
        required = ("subject",) if is_demographics else ("subject", "rating", when)
        sheets.append(sheet := read_sheet(path, _HEADINGS, required=required))
        subjects = [people[subject] for subject in sheet.parse("subject", _subject, "")]
        ages, sexes = sheet.parse("entry_age", _age, math.nan), sheet.parse("sex", _sex, "")
        for subject, age, sex in zip(subjects, ages, sexes, strict=True):
            subject.sex = subject.sex or sex
            subject.entry_age = age if math.isnan(subject.entry_age) else subject.entry_age
        if not is_demographics:
            _add_visits(sheet, subjects)
    raise_problems(*sheets)
    return people


def _add_visits(sheet: Sheet, subjects: list[Participant]) -> None:
    ratings = sheet.parse("rating", partial(values.number, what="CDR", most=3), math.nan)
    diagnoses = map(_diagnosis, ratings, sheet.text("cause"), strict=True)
    days = map(_day, sheet.parse("day", _whole_days, None), sheet.text("label"), strict=True)
    ages = sheet.parse("age", _age, math.nan)
    for row, subject, day, diagnosis, age in zip(
        sheet.rows, subjects, days, diagnoses, ages, strict=True
    ):
        if day is None:
            if diagnosis:
                sheet.add_problem("no days_to_visit. Write the days since the person's entry.", row)
            continue
        visit = Visit(sheet=sheet, row=row, diagnosis=diagnosis, age=age)
        known = subject.visits.setdefault(day, visit)
        if not known.diagnosis:
            subject.visits[day] = visit
        elif diagnosis not in ("", known.diagnosis):
            visit.contradicts(known)


def _diagnosis(rating: float, cause: str) -> str:
    """Derive a diagnosis from the CDR and the clinician's first diagnosis, which is free text."""
    if math.isnan(rating):
        return ""
    if values.is_missing(cause):
        return "AD" if rating else "NC"
    if not rating:
        return "NC" if _NORMAL.match(normalise_text(cause)) else OTHER
    if _ALZHEIMER.match(normalise_text(cause)):
        return "AD"
    return "MCI" if rating < 1 and _UNCERTAIN.match(normalise_text(cause)) else OTHER


def _subject(cell: str) -> str:
    if found := re.fullmatch(r"(?i)(?:sub-)?(OAS3\d{4})(?:_.*)?", cell):
        return found[1].upper()
    if cell.endswith("_files"):  # XNAT lists the study's documents as subjects.
        return cell
    raise ValueError(f"{cell[:60]!r} is no OASIS-3 subject. Write it as in OAS30001.")


def _whole_days(cell: str) -> int | None:
    # A visit may precede the entry, so -1 is a day here.
    digits = re.sub(r"^([1-9]\d?)[.,\s](?=\d{3}$)", r"\1", cell.replace("−", "-"))  # 1,300
    if found := re.fullmatch(r"(-?\d{1,6})(?:[.,]0{1,2})?", digits):
        return int(found[1])
    if values.is_missing(cell):
        return None
    raise ValueError(f"{cell[:60]!r} is no number of days. Write a whole number, such as 1250.")


def _day(stated: int | None, label: str) -> int | None:
    found = re.search(r"(?i)_d(-?\d{1,6})$", label)
    return int(found[1]) if stated is None and found else stated


def _age(cell: str) -> float:
    # The age at a visit is counted from its day, and is negative where that is mistyped.
    return math.nan if re.match(r"[-−]\d", cell) else values.age(cell)


def _sex(cell: str) -> str:
    coded = re.fullmatch(r"([12])(?:[.,]0+)?", cell)
    return {"1": "M", "2": "F"}[coded[1]] if coded else values.sex(cell)
