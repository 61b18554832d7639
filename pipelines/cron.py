"""Ordinary cron, turned into Kubeflow's, which puts seconds first and has no weekday 7."""

import re
from datetime import UTC, datetime
from typing import cast

from cronsim import CronSim, CronSimError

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

# cronsim also reads L, LW, 5L and 5#2, which Kubeflow lacks, and 5/2, whose end is ambiguous.
_EXTENSION = re.compile(r"#|(?<![a-z])lw?\b|(^|[ ,/])\w+/")
_ENDS_ON_SUNDAY = re.compile(r"(?<!sun)(?<!0)-sun")


def kubeflow_cron(cron: str) -> str:
    """Validate a five-field expression or a macro, and convert it to Kubeflow's six fields.

    Kubeflow takes five fields without complaint, but reads them shifted: daily turns hourly.
    """
    text = cron.strip().lower()
    try:
        return " ".join(["0", *_converted(MACROS.get(text, text).split())])
    except (ValueError, CronSimError) as error:
        raise UserError(
            f'The schedule "{cron}" is not valid: {str(error).lower()}. Give minute (0-59), hour '
            "(0-23), day (1-31, one that the month has), month (1-12) and weekday (0-7), each as "
            f'5, 1-5, * or */5, such as "0 2 1 * *"; or one of {", ".join(MACROS)}.'
        ) from None


def _converted(fields: list[str]) -> list[str]:
    if len(fields) != 5:
        advice = "; leave the seconds out" if len(fields) == 6 else ""
        raise ValueError(f"it needs 5 fields and has {len(fields)}{advice}")
    if _EXTENSION.search(" ".join(fields)):
        raise ValueError("it has more than numbers, names, lists and ranges with steps")
    *others, weekday = fields
    numbered = _ENDS_ON_SUNDAY.sub("-7", weekday)  # To cronsim, sat-sun runs backwards.
    parsed = CronSim(" ".join([*others, numbered]), datetime.now(UTC))
    # A star must stay one: it decides whether day and weekday are joined by "and" or by "or".
    if not weekday.startswith("*") and re.search("7|-sun", weekday):
        days = {day % 7 for day in cast(set[int], parsed.weekdays)}
        weekday = ",".join(map(str, sorted(days)))
    return [*others, weekday]
