"""The cohort table: one row per scan, with its subject and diagnosis."""

import math
import os
import re
from pathlib import Path, PureWindowsPath

import pandas as pd

from neurocae.cohort.tables import values
from neurocae.cohort.tables.consistency import contradictions
from neurocae.cohort.tables.dates import parse_dates
from neurocae.cohort.tables.names import natural_key, session_key
from neurocae.cohort.tables.sheet import Sheet, raise_problems, read_sheet, trimmed
from neurocae.support.errors import UserError
from neurocae.support.spreadsheets import write_csv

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
_SPOILT_ID = re.compile(r"#(N/A|REF!|NAME\?|VALUE!|DIV/0!|NUM!|NULL!)|\d([.,]\d+)?[Ee]\+\d\d")


def read_cohort(path: Path) -> pd.DataFrame:
    """One row per scan, in the file's order, with `row` and `HEADINGS`. Scans need not exist."""
    sheet = read_sheet(path, HEADINGS, required=REQUIRED)
    cohort = parse_cohort(sheet)
    require_sound(cohort, sheet)
    return cohort


def require_sound(cohort: pd.DataFrame, sheet: Sheet) -> None:
    """Raise one error for the sheet's bad cells and the rows that contradict each other."""
    for problem, rows in contradictions(cohort):
        sheet.complain(problem, *rows)
    raise_problems(sheet)


def parse_cohort(sheet: Sheet) -> pd.DataFrame:
    """The sheet's values. What is wrong with single cells is noted in the sheet."""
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
            "diagnosis": sheet.parse("diagnosis", values.diagnosis, ""),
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


def _subject(cell: str) -> str:
    if not cell:
        raise ValueError("no subject. Write the person's ID, or delete the row.")
    if _SPOILT_ID.fullmatch(cell):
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
    """Reads back as `scan`, even where that is called NA or ~, or has a space at one end."""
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
    mend = (
        "Paths are relative to the table. Correct them, fetch the scans (`dvc pull`), "
        "or write rejected in the qc column to go on without them."
    )
    raise UserError("\n".join([f"{table} names {count} not exist:", *lines, mend]))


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
