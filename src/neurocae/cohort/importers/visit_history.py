"""Visits as the tables record them, and the label that a subject's visits give a scan."""

import datetime
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from neurocae.cohort.label_rules import GRACE_MONTHS, Label, LabelRules, label_mci, months_between
from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.dates import parse_dates
from neurocae.cohort.parsing.sheet import Sheet


@dataclass(kw_only=True, eq=False)
class Visit:
    """One row of a table of diagnoses."""

    sheet: Sheet
    row: int
    session: str = ""
    date: datetime.date | None = None
    diagnosis: str = ""
    age: float = math.nan
    sex: str = ""
    site: str = ""
    further: dict[str, str] = field(default_factory=dict)
    """The cells of the table's other columns, by heading."""
    mistyped_date: datetime.date | None = None
    """The table's own date, if `date` is a correction of it."""
    is_doubtful: bool = False
    """The date may be mistyped, so the visit is no evidence of progression."""

    def contradicts(self, other: Visit) -> None:
        """Note in the sheet that `other` gives this visit another diagnosis."""
        problem = f"two diagnoses for one visit: {other.diagnosis} and {self.diagnosis}"
        if other.sheet is self.sheet:
            self.sheet.add_problem(f"{problem}. Correct one.", other.row, self.row)
        else:
            fix = "Correct one, or name only one of the tables with --table."
            where = f"row {other.row} of {other.sheet.path}"
            self.sheet.add_problem(f"{problem}, the first in {where}. {fix}", self.row)


def visits_of(
    sheet: Sheet, sessions: list[str], diagnoses: list[str], *, month_first: bool = False
) -> list[Visit]:
    """Make one visit for each row, with whichever of date, age, sex and site the sheet has."""
    dates = parse_dates(sheet, "date", month_first=month_first)
    ages = sheet.parse("age", values.age, math.nan)
    sexes = sheet.parse("sex", values.sex, "")
    sites = sheet.parse("site", values.optional_text, "")
    return [
        Visit(
            sheet=sheet,
            row=row,
            session=sessions[at],
            date=datetime.date.fromisoformat(dates[at]) if dates[at] else None,
            diagnosis=diagnoses[at],
            age=ages[at],
            sex=sexes[at],
            site=sites[at],
        )
        for at, row in enumerate(sheet.rows)
    ]


def first_known(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def nearest_diagnosed(
    visits: Sequence[Visit], date: datetime.date, rules: LabelRules
) -> Visit | None:
    """Find the diagnosed visit closest to `date` within the window; the earlier wins a tie."""
    distances = [
        (abs((visit.date - date).days), visit.date, place)
        for place, visit in enumerate(visits)
        if visit.diagnosis and visit.date
    ]
    if distances and min(distances)[0] <= rules.window:
        return visits[min(distances)[2]]
    return None


def label_by_date(
    visits: Sequence[Visit], date: datetime.date, last_date: datetime.date, rules: LabelRules
) -> Label:
    """Label an MCI scan taken on `date`."""
    history = [
        (months_between(date, visit.date), visit.diagnosis)
        for visit in visits
        if visit.diagnosis and visit.date and not visit.is_doubtful
    ]
    months = months_between(date, last_date)
    return label_mci(history, months_to_last_date=months, horizon=rules.horizon)


def outside_window(rules: LabelRules) -> Label:
    return Label("", f"no diagnosis within {rules.window:g} days of the scan")


def progression_note(last_date: datetime.date | None, rules: LabelRules) -> str:
    note = f"pMCI is dementia within {rules.horizon:g} months of the scan"
    if last_date:
        return f"{note}; the tables end on {last_date}."
    months = rules.horizon - GRACE_MONTHS
    return f"{note}. The tables have no dates, so pMCI, like sMCI, needs {months:g} months' visits."
