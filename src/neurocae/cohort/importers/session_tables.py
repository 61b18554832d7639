"""Tables of people and of their named sessions, as BIDS keeps them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers import history
from neurocae.cohort.importers.history import Visit
from neurocae.cohort.table import HEADINGS
from neurocae.cohort.tables import values
from neurocae.cohort.tables.names import person_key, session_key
from neurocae.cohort.tables.sheet import Sheet, raise_problems, read_sheet
from neurocae.support.errors import UserError

# Clinica's participants.tsv marks what was recorded at baseline or screening.
_HEADINGS = {
    **{column: HEADINGS[column] for column in ("subject", "session", "date", "sex", "site")},
    "diagnosis": (*HEADINGS["diagnosis"], "diagnosis_bl", "DX_bl", "diagnosis_sc"),
    "age": (*HEADINGS["age"], "age_bl"),
}
_OF_ONE_PERSON = "_sessions.tsv"

type Person = dict[tuple, Visit]
"""Visits by session key. The key of no session holds what is said of the person as a whole."""
WHOLE = session_key("")


def read_people(paths: Sequence[Path]) -> dict[str, Person]:
    people: dict[str, Person] = defaultdict(dict)
    sheets = []
    for path in paths:
        of_one = path.name.startswith("sub-") and path.name.endswith(_OF_ONE_PERSON)
        required = ["session" if of_one else "subject"]
        sheet = read_sheet(path, _HEADINGS, required=required, may_be_empty=of_one)
        sheets.append(sheet)
        owner = path.name.removesuffix(_OF_ONE_PERSON)
        for subject, visit in zip(sheet.text("subject"), _visits(sheet), strict=True):
            if not of_one and not subject:
                sheet.complain("no subject. Write the person's ID, or delete the row.", visit.row)
            person = people[person_key(owner if of_one else subject)]
            _merge(person.setdefault(session_key(visit.session), visit), visit)
    raise_problems(*sheets)
    if not any("diagnosis" in sheet.columns for sheet in sheets):
        raise UserError(
            f"{paths[0]} has no column named diagnosis, DX or Group, and no other table has. "
            "Add one, or name a table of participant_id and diagnosis with --table."
        )
    return people


def _visits(sheet: Sheet) -> list[Visit]:
    sessions = sheet.parse("session", values.optional_text, "")
    return history.visits_of(sheet, sessions, sheet.parse("diagnosis", values.diagnosis, ""))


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
