"""Ordinary cron, turned into Kubeflow's, which puts seconds first and has no weekday 7."""

import calendar
import re
from typing import NamedTuple

from neurocae.support.errors import UserError

MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_TERM = re.compile(r"(?P<single>\w+)|(\*|(?P<first>\w+)-(?P<last>\w+))(/(?P<step>[1-9]\d*))?", re.A)
_LEAP_YEAR = 2000


class Field(NamedTuple):
    title: str
    low: int
    high: int
    names: str = ""

    def values(self, text: str) -> set[int]:
        return {value for term in text.split(",") for value in self._expand(term)}

    def _expand(self, term: str) -> range:
        if not (parts := _TERM.fullmatch(term)):
            raise ValueError(f"the {self.title} '{term}' is not of the form 5, 1-5, * or */5")
        first = self._number(parts["single"] or parts["first"] or str(self.low))
        last = self._number(parts["single"] or parts["last"] or str(self.high))
        if parts["last"] == "sun" and first > 0:
            last = 7
        if first > last:
            raise ValueError(f"the {self.title} range {term} runs backwards")
        return range(first, last + 1, int(parts["step"] or 1))

    def _number(self, word: str) -> int:
        if word in self.names.split():
            return self.low + self.names.split().index(word)
        if not word.isdigit() or not self.low <= int(word) <= self.high:
            raise ValueError(f"the {self.title} {word} is not from {self.low} to {self.high}")
        return int(word)


FIELDS = (
    Field("minute", 0, 59),
    Field("hour", 0, 23),
    Field("day", 1, 31),
    Field("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    Field("weekday", 0, 7, "sun mon tue wed thu fri sat"),
)


def kubeflow_cron(cron: str) -> str:
    """Kubeflow takes five fields without complaint, but reads them shifted: daily turns hourly."""
    text = cron.strip().lower()
    try:
        return " ".join(["0", *_checked(MACROS.get(text, text).split())])
    except ValueError as error:
        raise UserError(
            f'The schedule "{cron}" is not valid: {error}. Give minute, hour, day, month and '
            f'weekday, such as "0 2 1 * *", or one of {", ".join(MACROS)}.'
        ) from None


def _checked(fields: list[str]) -> list[str]:
    if len(fields) != len(FIELDS):
        advice = "; leave the seconds out" if len(fields) == 6 else ""
        raise ValueError(f"it needs 5 fields and has {len(fields)}{advice}")
    _, _, days, months, weekdays = map(Field.values, FIELDS, fields, strict=False)
    weekday = fields[-1]
    longest_month = max(calendar.monthrange(_LEAP_YEAR, month)[1] for month in months)
    if weekday.startswith("*") and min(days) > longest_month:
        raise ValueError("that date never comes")
    # A star must stay one: it decides whether day and weekday are joined by "and" or by "or".
    if not weekday.startswith("*") and re.search("7|-sun", weekday):
        weekday = ",".join(map(str, sorted({day % 7 for day in weekdays})))
    return [*fields[:-1], weekday]
