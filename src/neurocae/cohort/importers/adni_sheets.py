"""The rows of one ADNI table: ADNIMERGE, DXSUM, or the image collection's CSV."""

import re
from functools import partial
from pathlib import Path

from neurocae.cohort.importers.download import Download
from neurocae.cohort.importers.history import Visit, first_known, visits_of
from neurocae.cohort.tables import values
from neurocae.cohort.tables.names import person, session_name
from neurocae.cohort.tables.sheet import Sheet, columns_of, read_sheet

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
    """The roster ID: a number, or the last part of a PTID."""
    if found := re.fullmatch(r"(?:\d{3}_S_)?(\d{1,5})(?:[.,]0+)?", person(cell)):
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
    """Each image's visit, by image ID. The `diagnosis` is the enrolment group."""
    sheet = read_sheet(path, _COLLECTION, required=("image", "subject"))
    visits = _visits(sheet, sheet.parse("group", _group, ""), month_first=True)
    return sheet, dict(zip(sheet.parse("image", _image_id, 0), visits, strict=True))


def read_clinical(path: Path) -> tuple[Sheet, list[tuple[int, Visit, str]]]:
    """Each row's RID, visit and screening diagnosis."""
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
            sheet.complain(f"two diagnoses for one visit: {' and '.join(stated)}. Keep one.", row)
        diagnoses.append(stated[0] if stated else "")
    screenings = sheet.parse("screening", values.diagnosis, "")
    subjects = sheet.parse("subject", rid, -1)
    return sheet, list(zip(subjects, _visits(sheet, diagnoses), screenings, strict=True))
