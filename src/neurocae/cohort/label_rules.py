"""Labelling rules: the time limits, and progressive (pMCI) against stable MCI (sMCI).

`--help` reads the defaults, so this module imports no pandas.
"""

import datetime
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from neurocae.support.errors import UserError

HORIZON_MONTHS = 36
GRACE_MONTHS = 3
"""How early or late a visit may fall and still count as the one at the horizon."""


class Label(NamedTuple):
    """A diagnosis, with the reason if it is plain MCI or empty."""

    diagnosis: str
    reason: str = ""


def months_between(start: datetime.date, end: datetime.date) -> float:
    """Count calendar months, so that the same day 39 months later is exactly month 39."""
    return (end.year - start.year) * 12 + end.month - start.month + (end.day - start.day) / 31


def label_mci(
    history: Iterable[tuple[float, str]],
    *,
    months_to_last_date: float | None,
    months_followed: float = 0,
    horizon: float = HORIZON_MONTHS,
) -> Label:
    """Label a scan taken at an MCI visit.

    `history` holds all of the subject's diagnoses as (months from the scan, NC, MCI or AD).
    `months_to_last_date` runs from the scan to the table's last date; None where it has no dates.
    `months_followed` runs to the subject's last visit, if that has no diagnosis.
    """
    early, late = horizon - GRACE_MONTHS, horizon + GRACE_MONTHS
    # A recent scan can be seen to progress but never to be stable, so new scanners would mean pMCI.
    if months_to_last_date is not None and months_to_last_date < early:
        return Label("MCI", f"the scan is less than {early:g} months older than the table's end")

    visits = sorted(history)
    followed = max([months_followed, *(month for month, _ in visits)])
    mci = [month for month, diagnosis in visits if diagnosis.endswith("MCI")]
    dementia = min((month for month, diagnosis in visits if diagnosis == "AD"), default=None)
    if any(0 < month <= late and diagnosis == "NC" for month, diagnosis in visits):
        return Label("MCI", f"NC again by month {late:g}")
    if dementia is not None and dementia <= late:
        if any(dementia < month <= late for month in mci):
            return Label("MCI", f"MCI after dementia by month {late:g}")
        # Without dates, only the subject's own visits show that the scan is old enough.
        if months_to_last_date is None and followed < early:
            return Label("MCI", f"undated, and follow-up ends before month {early:g}")
        return Label("pMCI")
    if any(month >= early and (dementia is None or month < dementia) for month in mci):
        return Label("sMCI")
    if any(month >= early for month, _ in visits):
        return Label("MCI", f"a gap in follow-up spans month {horizon:g}")
    return Label("MCI", f"follow-up ends before month {early:g}")


@dataclass(frozen=True, kw_only=True)
class LabelRules:
    """The limits by which an importer labels a scan."""

    horizon: float = HORIZON_MONTHS
    """Months within which MCI must turn to dementia to be pMCI."""
    window: float = 90
    """Days that may lie between a scan and the diagnosis that it takes."""
    min_age: float = 60
    """OASIS subjects under this age stay unlabelled."""

    def __post_init__(self) -> None:
        if not GRACE_MONTHS < self.horizon < math.inf:
            raise UserError(f"The horizon is {self.horizon:g}. Give over {GRACE_MONTHS} months.")
        if not self.window >= 0:
            raise UserError(f"The window is {self.window:g}. Give 0 days or more.")
        if not self.min_age >= 0:
            raise UserError(f"The minimum age is {self.min_age:g}. Give 0 years or more.")
