# SHIM
# ruff: noqa
from neurocae.cohort.parsing.dates import (
    _YEAR_FIRST,
    _YEAR_LAST,
    _MONTH_NAME,
    _YEARS,
    _EXCEL_SERIAL,
    _EXCEL_EPOCH,
    _DEFAULTS,
    parse_dates,
    _day_comes_first,
    _iso_date,
    _date,
)
