"""Date parsing. The whole column decides whether the day or the month comes first."""

import datetime
import re
from functools import partial

from dateutil import parser

from neurocae.cohort.parsing.sheet import Sheet
from neurocae.cohort.parsing.values import is_missing

_YEAR_FIRST = re.compile(r"(\d{4})(?:([/. -]) ?|(?=\d{4}))(\d\d?)(?(2)\2 ?)(\d\d?)(?=\d{6}|\D|$)")
_YEAR_LAST = re.compile(r"(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_MONTH_NAME = re.compile("(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_YEARS = parser.parserinfo()
_EXCEL_SERIAL = re.compile(r"(\d{5})([.,]\d+)?")
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_DEFAULTS = (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))


def parse_dates(sheet: Sheet, column: str, *, month_first: bool = False) -> list[str]:
    """Parse a column to ISO dates. `month_first` holds unless the column shows otherwise."""
    day_first = _day_comes_first(sheet, column, month_first=month_first)
    return sheet.parse(column, partial(_iso_date, day_first=day_first), "")


def _day_comes_first(sheet: Sheet, column: str, *, month_first: bool) -> bool:
    day_first_in, month_first_in, either = [], [], []
    for row, cell in zip(sheet.rows, sheet.text(column), strict=True):
        if found := _YEAR_LAST.match(cell):
            first, second = int(found[1]), int(found[3])
            if first > 12 >= second:
                day_first_in.append((row, cell))
            elif second > 12 >= first:
                month_first_in.append((row, cell))
            elif first != second and first <= 12:
                either.append((row, cell))
    fix = "Write the dates as YYYY-MM-DD."
    if day_first_in and month_first_in:
        (row, cell), (other_row, other) = day_first_in[0], month_first_in[0]
        problem = f"the date {cell!r} has the day first, but {other!r} has the month first."
        sheet.add_problem(f"{problem} {fix}", row, other_row)
    if day_first_in or month_first_in:
        return bool(day_first_in)
    if all("." in cell[:3] for _, cell in either):  # every locale with dots puts the day first
        return True
    if not month_first:
        problem = f"the date {either[0][1]!r} is ambiguous: the day or the month may come first."
        sheet.add_problem(f"{problem} {fix}", *(row for row, _ in either))
    return False


def _iso_date(cell: str, *, day_first: bool) -> str:
    if is_missing(cell):
        return ""
    try:
        date = _date(cell, day_first=day_first)
    except ValueError, OverflowError:
        date = None
    if date is None or not 1900 <= date.year <= 2200:
        raise ValueError(f"{cell[:60]!r} is not a date. Write it as YYYY-MM-DD, or leave it empty.")
    return date.isoformat()


def _date(cell: str, *, day_first: bool) -> datetime.date | None:
    # dateutil would make sense of any three numbers: to it, 31/02/10 is a day in 2031.
    if found := _YEAR_FIRST.match(cell):
        return datetime.date(int(found[1]), int(found[3]), int(found[4]))
    if found := _YEAR_LAST.match(cell):
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        return datetime.date(_YEARS.convertyear(int(found[4])), int(month), int(day))
    if serial := _EXCEL_SERIAL.fullmatch(cell):  # a date cell that has lost its format
        return _EXCEL_EPOCH + datetime.timedelta(days=int(serial[1]))
    if not _MONTH_NAME.search(cell):
        return None
    # dateutil fills a missing day, month or year from a default, so two defaults expose that.
    one, other = (parser.parse(cell[:60], default=day, ignoretz=True).date() for day in _DEFAULTS)
    first = re.search(r"(?<![\d:])\d\d?(?![\d:])", cell)
    return one if one == other and (not first or int(first[0]) == one.day) else None
