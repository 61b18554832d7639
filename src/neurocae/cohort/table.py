"""The cohort table: one row per scan, with its subject and diagnosis."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import pandas as pd

from neurocae.cohort.columns import GIVEN_SPLIT, STANDARD, Kind, heading_of, parse_column
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.dates import parse_dates
from neurocae.cohort.parsing.identifiers import natural_key, session_key, subject_key
from neurocae.cohort.parsing.sheet import Sheet, raise_problems, read_sheet, trimmed
from neurocae.support.errors import UserError
from neurocae.support.table_io import write_csv

type Contradiction = tuple[str, list[int]]


def contradictions(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    """Yield a message and the row numbers for each contradiction between rows."""
    named = cohort[cohort["subject"] != ""]
    yield from _two_spellings(named)
    yield from _two_diagnoses(named[named["diagnosis"] != ""])


def _two_spellings(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    people: dict[str, dict[str, int]] = defaultdict(dict)
    for row, subject in zip(cohort["row"].tolist(), cohort["subject"].tolist(), strict=True):
        people[subject_key(subject)].setdefault(subject, row)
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


HEADINGS = {
    "subject": ("subject", "subject_id", "participant_id", "PTID", "participant", "patient_id",
                "patient", "ID"),
    "session": ("session", "session_id", "VISCODE2", "VISCODE", "visit", "visit_id", "timepoint"),
    "path": ("path", "file", "filename", "file_path", "image_path", "scan_path", "image", "scan"),
    "diagnosis": ("diagnosis", "DX", "Group", "label", "research_group", "class"),
    "date": ("date", "scan_date", "acq_date", "examination_date", "EXAMDATE", "visit_date",
             "acq_time"),
    "age": ("age", "age_at_scan", "age_years"),
    "sex": ("sex", "gender", "PTGENDER", "M/F"),
    "site": ("site", "site_id", "centre", "center"),
    "orientation": ("orientation",),
    "qc": ("qc",),
    "distinct_from": ("distinct_from",),
    "simulated": ("simulated",),
}  # fmt: skip
REQUIRED = ("subject", "path", "diagnosis")

_MISSING_SCANS_LISTED = 20
_CORRUPTED_ID = re.compile(r"#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!)|\d([.,]\d+)?[Ee]\+\d\d")


def read_cohort(path: Path) -> pd.DataFrame:
    """Read one row per scan, in file order, with `row` and `HEADINGS`. Scans need not exist."""
    sheet = read_sheet(path, HEADINGS, required=REQUIRED)
    cohort = parse_cohort(sheet)
    require_valid(cohort, sheet)
    return cohort


def read_study_cohort(
    path: Path, wanted: Mapping[str, Kind], *, any_diagnosis: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table to train or test on. Also gives the headings of the columns that are not used.

    It needs no diagnoses. Beside what `read_cohort` gives, it has the `wanted` columns, and
    `GIVEN_SPLIT` if the table has a split.
    """
    further = {key: kind for key, kind in wanted.items() if key not in STANDARD}
    headings = HEADINGS | {key: (heading_of(key),) for key in further} | {GIVEN_SPLIT: ("split",)}
    required = ("subject", "path", *wanted)
    sheet = read_sheet(path, headings, required=required, with_others=True)
    # A column such as `group` or `label` counts as the diagnosis, unless it is the user's own.
    any_diagnosis |= sheet.headings.get("diagnosis") in {sheet.headings[key] for key in wanted}
    cohort = parse_cohort(sheet, any_diagnosis=any_diagnosis)
    _require_standard_names(sheet, wanted, cohort)
    for key, kind in wanted.items():
        if key in further:
            cohort[key] = parse_column(sheet, key, kind)
        elif kind == "number" and key != "age":
            raise UserError(f"The {key} column is not a number. Give its target `classes`.")
    if GIVEN_SPLIT in sheet.columns:
        cohort[GIVEN_SPLIT] = sheet.parse(GIVEN_SPLIT, values.split, "")
        for problem, rows in _on_both_sides(cohort):
            sheet.add_problem(problem, *rows)
    require_valid(cohort, sheet)
    return cohort, [heading for heading in sheet.others if heading != "reason"]


def _require_standard_names(sheet: Sheet, wanted: Mapping[str, Kind], cohort: pd.DataFrame) -> None:
    """Refuse a second name for a standard column, by which a task could be given its answer."""
    standard = {sheet.headings[name]: name for name in STANDARD if name in sheet.headings}
    for key, kind in wanted.items():
        if (name := standard.get(sheet.headings[key], key)) == key:
            continue
        # A `group` or `label` that holds no diagnoses of ours may be anything.
        is_input = kind == "either" and (
            name == "site" or cohort[name].isin(values.DIAGNOSES).any()
        )
        if name in ("age", "sex", *wanted) or is_input:
            raise UserError(
                f"{sheet.path}: {sheet.headings[key]} is read as the {name} column. "
                f"Call it {name} in the settings."
            )


def _on_both_sides(cohort: pd.DataFrame) -> Iterator[Contradiction]:
    filled = cohort[cohort[GIVEN_SPLIT] != ""]
    mixed = filled[filled.groupby("subject")[GIVEN_SPLIT].transform("nunique") > 1]
    for subject, rows in mixed.groupby("subject")["row"]:
        yield (
            f"{subject!r} is both train and test. Put all of a person's scans on one side.",
            rows.tolist(),
        )


def require_valid(cohort: pd.DataFrame, sheet: Sheet) -> None:
    """Raise one error for the sheet's bad cells and the rows that contradict each other."""
    for problem, rows in contradictions(cohort):
        sheet.add_problem(problem, *rows)
    raise_problems(sheet)


def parse_cohort(sheet: Sheet, *, any_diagnosis: bool = False) -> pd.DataFrame:
    """Parse the sheet's cells. Invalid ones are recorded in `sheet.problems`.

    With `any_diagnosis`, one that is not among ours is kept as it is written.
    """
    folder = sheet.path.parent.resolve()
    subjects = sheet.parse("subject", _subject, "")
    known = set(subjects)
    return pd.DataFrame(
        {
            "row": sheet.rows,
            "subject": subjects,
            "session": sheet.parse("session", values.optional_text, ""),
            "path": sheet.parse("path", lambda cell: _absolute(cell, folder), "")
            if "path" in sheet.columns
            else "",
            "diagnosis": sheet.parse(
                "diagnosis", diagnosis_or_text if any_diagnosis else values.diagnosis, ""
            ),
            "date": parse_dates(sheet, "date"),
            "age": sheet.parse("age", values.age, math.nan),
            "sex": sheet.parse("sex", values.sex, ""),
            "site": sheet.parse("site", values.optional_text, ""),
            "orientation": sheet.parse("orientation", values.orientation, ""),
            "qc": sheet.parse("qc", values.verdict, ""),
            "distinct_from": [
                values.subjects(cell if cell in known else values.optional_text(cell))
                for cell in sheet.text("distinct_from")
            ],
            "simulated": sheet.parse("simulated", values.simulated, False),
        }
    )


def diagnosis_or_text(cell: str) -> str:
    try:
        return values.diagnosis(cell)
    except ValueError:
        return cell


def _subject(cell: str) -> str:
    if not cell:
        raise ValueError("no subject. Write the person's ID, or delete the row.")
    if _CORRUPTED_ID.fullmatch(cell):
        raise ValueError(
            f"the subject {cell!r} is what a spreadsheet has left of an ID, and may stand for "
            "several people. Enter the IDs again, in a column formatted as text."
        )
    return cell


def _absolute(cell: str, folder: Path) -> str:
    if not values.optional_text(cell):
        raise ValueError("no path. Write where the scan is, or delete the row.")
    # os.path, as pathlib can only drop ".." by also following links, which DVC's cache is made of.
    path = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
    return os.path.normpath(os.path.join(folder, path))  # noqa: PTH118


def _relative(scan: str, folder: Path) -> str:
    """Make a relative path that reads back as `scan`, even if it is NA, ~ or ends in a space."""
    path = Path(os.path.relpath(scan, folder)).as_posix()
    if path.startswith("~") or trimmed(values.optional_text(path)) != path:
        return f"./{path}" if trimmed(path[-1]) else f"./{path}/"
    return path


def require_scans(cohort: pd.DataFrame, table: Path) -> None:
    """Raise one error that names the rows whose scan does not exist."""
    wanted = cohort[cohort["qc"] != "rejected"]
    missing = [
        f"  row {row}: {path}"
        for row, path in zip(wanted["row"], wanted["path"], strict=True)
        if not os.path.exists(path)  # noqa: PTH110 (pathlib raises on an overlong name)
    ]
    if not missing:
        return
    lines = missing[:_MISSING_SCANS_LISTED]
    if len(missing) > len(lines):
        lines.append(f"  and {len(missing) - len(lines)} more")
    count = "a scan that does" if len(missing) == 1 else f"{len(missing)} scans that do"
    fix = (
        "Paths are relative to the table. Correct them, fetch the scans (`dvc pull`), "
        "or write rejected in the qc column to go on without them."
    )
    raise UserError("\n".join([f"{table} names {count} not exist:", *lines, fix]))


def in_visit_order(cohort: pd.DataFrame) -> pd.DataFrame:
    """Sort by subject, then earliest visit first. The rows' own order never matters."""
    subjects, sessions, dates, ages, paths = (
        cohort[column].tolist() for column in ("subject", "session", "date", "age", "path")
    )
    undated = {subject for subject, date in zip(subjects, dates, strict=True) if not date}
    ageless = {subject for subject, age in zip(subjects, ages, strict=True) if pd.isna(age)}
    keys = [
        (
            subject,
            "" if subject in undated else date,
            0 if subject in ageless else age,
            session_key(session),
            natural_key(PureWindowsPath(path).name),
            path,
            session,
        )
        for subject, session, date, age, path in zip(
            subjects, sessions, dates, ages, paths, strict=True
        )
    ]
    return cohort.iloc[sorted(range(len(keys)), key=keys.__getitem__)]


def write_cohort(cohort: pd.DataFrame, path: Path) -> None:
    """Write paths relative to the table, and leave out optional columns that are wholly empty."""
    folder = path.parent.resolve()
    table = cohort.drop(columns="row", errors="ignore")
    table["path"] = [_relative(scan, folder) for scan in table["path"]]
    if "distinct_from" in table:
        table["distinct_from"] = [";".join(others) for others in table["distinct_from"]]
    if "simulated" in table:
        table["simulated"] = ["true" if simulated else "" for simulated in table["simulated"]]
    filled = (table.notna() & table.ne("")).any()
    write_csv(path, table[[name for name in table if name in REQUIRED or filled[name]]])
