"""ADNIMERGE, DXSUM and the image collection's CSV, joined into a history for each subject."""

import datetime
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dateutil.relativedelta import relativedelta

from neurocae.cohort.importers.date_checks import TableEnd, check_dates
from neurocae.cohort.importers.download import Download
from neurocae.cohort.importers.visit_history import Visit, first_known, visits_of
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.identifiers import (
    canonical_id,
    session_key,
    session_months,
    session_name,
)
from neurocae.cohort.parsing.sheet import Sheet, columns_of, raise_problems, read_sheet

_COLLECTION = {
    "image": ("Image Data ID", "Image ID"),
    "subject": ("Subject", "Subject ID"),
    "group": ("Group", "Research Group"),
    "sex": ("Sex",),
    "age": ("Age",),
    "session": ("Visit",),
    "date": ("Acq Date", "Study Date"),
}
_CLINICAL = {
    "subject": ("RID", "PTID", "subject", "subject_id", "participant_id"),
    "date": ("EXAMDATE", "date", "examination_date"),
    "diagnosis": ("DX", "DIAGNOSIS", "DXCHANGE", "DXCURREN"),
    "DIAGNOSIS": ("DIAGNOSIS",),
    "DXCHANGE": ("DXCHANGE",),
    "DXCURREN": ("DXCURREN",),
    "screening": ("DX_bl",),
    "session": ("VISCODE2", "session", "session_id"),
    "code": ("VISCODE",),
    "age": ("AGE",),
    "sex": ("PTGENDER", "sex"),
    "site": ("SITE",),
}
# Stricter than what is read, since any CSV may lie beside a download, a cohort table among them.
_SIGNATURE = {
    "image": _COLLECTION["image"],
    "description": ("Description",),
    "id": ("RID", "PTID"),
    "date": ("EXAMDATE",),
    "diagnosis": _CLINICAL["diagnosis"],
}
_STATES = {1: "NC", 2: "MCI", 3: "AD"}
_CHANGES = {**_STATES, 4: "MCI", 5: "AD", 6: "AD", 7: "NC", 8: "MCI", 9: "NC"}


def find_adni_tables(download: Download) -> list[Path]:
    def fits(columns: set[str]) -> bool:
        return columns >= {"image", "description"} or columns >= {"id", "date", "diagnosis"}

    return download.find_tables(_SIGNATURE, fits, named="(adnimerge|dxsum)(?!.*dict)")


def is_collection(path: Path) -> bool:
    columns = columns_of(path, _SIGNATURE)
    return "image" in columns and "diagnosis" not in columns


def rid(cell: str) -> int:
    """Parse the roster ID: a number, or the last part of a PTID."""
    if found := re.fullmatch(r"(?:\d{3}_S_)?(\d{1,5})(?:[.,]0+)?", canonical_id(cell)):
        return int(found[1])
    raise ValueError(f"{cell[:60]!r} is no ADNI subject. Write the RID or PTID, as in 002_S_0295.")


def _image_id(cell: str) -> int:
    if found := re.fullmatch(r"(?i)[ID]?(\d{1,12})(?:[.,]0+)?", cell):
        return int(found[1])
    raise ValueError(f"{cell[:60]!r} is no image ID. Write it as 123 or I123.")


def _group(cell: str) -> str:
    return "" if cell.casefold() in {"patient", "phantom", "volunteer"} else values.diagnosis(cell)


def _coded(cell: str, *, codes: dict[int, str]) -> str:
    number = re.fullmatch(r"(\d)(?:[.,]0+)?", cell)
    return codes[int(number[1])] if number and int(number[1]) in codes else values.diagnosis(cell)


def _visits(sheet: Sheet, diagnoses: list[str], *, month_first: bool = False) -> list[Visit]:
    codes = zip(sheet.text("session"), sheet.text("code"), strict=True)
    sessions = [
        first_known(session_name(code) for code in pair if not values.is_missing(code))
        for pair in codes
    ]
    return visits_of(sheet, sessions, diagnoses, month_first=month_first)


def read_collection(path: Path) -> tuple[Sheet, dict[int, Visit]]:
    """Read each image's visit, by image ID. The `diagnosis` is the enrolment group."""
    sheet = read_sheet(path, _COLLECTION, required=("image", "subject"))
    visits = _visits(sheet, sheet.parse("group", _group, ""), month_first=True)
    return sheet, dict(zip(sheet.parse("image", _image_id, 0), visits, strict=True))


def read_clinical(path: Path) -> tuple[Sheet, list[tuple[int, Visit, str]]]:
    """Read each row's RID, visit and screening diagnosis."""
    sheet = read_sheet(path, _CLINICAL, required=("subject", "date", "diagnosis"))
    # Old DXSUM files fill one of three columns, by the phase that the visit belongs to.
    coded = [name for name in ("DIAGNOSIS", "DXCHANGE", "DXCURREN") if name in sheet.columns]
    columns = [
        sheet.parse(name, partial(_coded, codes=_CHANGES if name == "DXCHANGE" else _STATES), "")
        for name in coded
    ] or [sheet.parse("diagnosis", values.diagnosis, "")]
    diagnoses = []
    for row, *cells in zip(sheet.rows, *columns, strict=True):
        stated = sorted(set(cells) - {""})
        if len(stated) > 1:
            sheet.add_problem(
                f"two diagnoses for one visit: {' and '.join(stated)}. Keep one.", row
            )
        diagnoses.append(stated[0] if stated else "")
    screenings = sheet.parse("screening", values.diagnosis, "")
    subjects = sheet.parse("subject", rid, -1)
    return sheet, list(zip(subjects, _visits(sheet, diagnoses), screenings, strict=True))


@dataclass
class AdniTables:
    """The combined contents of ADNI's tables."""

    visits: dict[int, list[Visit]] = field(default_factory=lambda: defaultdict(list))
    """Each RID's visits in date order. Each `age` is the age at baseline."""
    images: dict[int, Visit] = field(default_factory=dict)
    """The visit of each image ID. Each `diagnosis` is the enrolment group."""
    end: TableEnd = field(default_factory=TableEnd)
    undated: int = 0
    """The number of diagnoses that could not be dated."""


def read_adni_tables(paths: Sequence[Path]) -> AdniTables:
    tables, sheets = AdniTables(), []
    screened: list[tuple[int, Visit, str]] = []
    for path in paths:
        if is_collection(path):
            sheet, images = read_collection(path)
            tables.images |= images
        else:
            sheet, rows = read_clinical(path)
            for subject, visit, screening in rows:
                tables.visits[subject].append(visit)
                if screening and session_months(visit.session) == 0:
                    screened.append((subject, visit, screening))
        sheets.append(sheet)
    everyone = [visit for visits in tables.visits.values() for visit in visits]
    tables.end = check_dates(tables.visits.values(), _schedule)
    for subject, visits in tables.visits.items():
        _fill_dates(visits)
        tables.visits[subject] = _one_diagnosis_a_day(visits)
    for subject, baseline, screening in screened:  # DX_bl only stands in for a missing DX
        same_visit = (v for v in tables.visits[subject] if session_months(v.session) == 0)
        if not any(visit.diagnosis for visit in same_visit):
            baseline.diagnosis = screening
    tables.undated = sum(bool(visit.diagnosis and not visit.date) for visit in everyone)
    raise_problems(*sheets)
    return tables


def _schedule(visits: Sequence[Visit]) -> list[float | None]:
    """Return months since baseline, except for codes such as y1, which restart each phase."""
    return [None if v.session.startswith("y") else session_months(v.session) for v in visits]


def _fill_dates(visits: list[Visit]) -> None:
    """Date a visit that has none by another row of the same visit, or else by its month."""
    dated = {session_key(visit.session): visit.date for visit in visits if visit.date}
    baseline = dated.get(session_key("bl"))
    for visit in visits:
        if not visit.date and visit.session:
            visit.date = dated.get(session_key(visit.session))
            months = session_months(visit.session)
            if not visit.date and baseline and months and months < 1200:
                visit.date = baseline + relativedelta(months=round(months))


def _one_diagnosis_a_day(visits: list[Visit]) -> list[Visit]:
    """Sort the dated visits. Where screening and baseline share a day, baseline wins."""
    ordered = sorted(
        (visit for visit in visits if visit.date),
        key=lambda visit: (visit.date, session_key(visit.session)),
    )
    diagnosed: dict[datetime.date | None, Visit] = {}
    for visit in (visit for visit in ordered if visit.diagnosis):
        earlier = diagnosed.setdefault(visit.date, visit)
        if earlier is visit:
            continue
        if (
            session_key(earlier.session) == session_key("sc") != session_key(visit.session)
            or earlier.mistyped_date
        ):
            earlier.diagnosis, diagnosed[visit.date] = "", visit
        elif visit.mistyped_date:
            visit.diagnosis = ""
        elif earlier.diagnosis != visit.diagnosis:
            visit.contradicts(earlier)
    return ordered
