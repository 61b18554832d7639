"""The further columns of a cohort table that the settings name, and the user's own split."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from neurocae.cohort.parsing import values
from neurocae.cohort.parsing.identifiers import normalise_text
from neurocae.cohort.parsing.sheet import Sheet
from neurocae.config import Settings

type Kind = Literal["number", "text", "either"]

STANDARD = ("diagnosis", "age", "sex", "site")
"""The columns that every cohort has. They are found under several headings, and checked."""
GIVEN_SPLIT = "given_split"
"""The table's `split` column, as `train`, `test` or empty."""

_PREFIX = "column:"
_ADNI_MISSING = (-1, -4)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(?P<decimals>\.\d*)?")
# With spaces or apostrophes between the thousands, or with points before a decimal comma.
_GROUPED = re.compile(r"[+-]?\d{1,3}(([ '’]\d{3})+([.,]\d+)?|(\.\d{3})+,\d+)")


def column_key(heading: str) -> str:
    """Name a column in our tables. The prefix keeps a user's `key` or `label` from ours."""
    name = normalise_text(heading).strip()
    return name if name in STANDARD else _PREFIX + name


def heading_of(key: str) -> str:
    """Undo `column_key`, for messages and pages."""
    return key.removeprefix(_PREFIX)


def is_further(key: str) -> bool:
    """Whether the column is there only because the settings or the user's split ask for it."""
    return key.startswith(_PREFIX) or key == GIVEN_SPLIT


def wanted_columns(settings: Settings) -> dict[str, Kind]:
    """List the columns that the settings name, with how each is to be read."""
    wanted: dict[str, Kind] = {}
    if settings.cv.group_by:
        wanted[column_key(settings.cv.group_by)] = "text"
    wanted |= {column_key(name): "either" for name in (*settings.covariates, *settings.confounds)}
    for target in settings.targets.values():
        if target.classes:
            wanted[column_key(target.column)] = "text"
    numbers = (target.column for target in settings.targets.values() if not target.classes)
    return wanted | {column_key(name): "number" for name in numbers}


def class_key(value: str, column: str = "") -> str:
    """Give a key that is equal for the spellings of one class, such as `1` and `1.0`."""
    parsers: dict[str, Callable[[str], str]] = {"diagnosis": values.diagnosis, "sex": values.sex}
    with suppress(ValueError):
        if column in parsers and (known := parsers[column](value)):
            return known
    text = " ".join(normalise_text(value).replace("−", "-").split())
    text = re.sub(r"(?<=\w)\.$", "", text)
    with suppress(ValueError):
        if re.fullmatch(r"-?\d+([.,]\d+)?", text):
            return f"{float(text.replace(',', '.')):.15g}"
    return {"true": "yes", "false": "no"}.get(text, text)


def parse_column(sheet: Sheet, key: str, kind: Kind) -> list[float] | list[str]:
    """Parse a further column. `either` gives numbers if most of its values are, and else text."""
    cells = sheet.text(key)
    filled = [cell for cell in cells if not values.is_missing(cell)]
    if kind == "either":
        is_numeric = 2 * sum(map(_looks_like_a_number, filled)) > len(filled)
        if not is_numeric:  # A dash or "none" is a category as likely as a gap: keep it.
            return [values.optional_text(cell) and class_key(cell) for cell in cells]
    elif kind == "text":
        return [values.optional_text(cell) for cell in cells]

    # 1,234 is a fraction only in a column that also has a comma which can be nothing else.
    decimal_comma = any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in filled)
    numbers = sheet.parse(key, lambda it: number(it, key, decimal_comma=decimal_comma), math.nan)
    if all(it >= 0 or it in _ADNI_MISSING or math.isnan(it) for it in numbers):
        return [math.nan if it < 0 else it for it in numbers]
    return numbers


def number(cell: str, key: str, *, decimal_comma: bool = False) -> float:
    """Parse a cell of a numeric column. NaN stands for a missing value."""
    text = normalise_text(cell).replace("−", "-")
    if _GROUPED.fullmatch(text):
        text = re.sub(r"[ '’]|\.(?=.*,)", "", text)
        decimal_comma = True
    if (grouped := _THOUSANDS.fullmatch(text)) and not decimal_comma:
        if not grouped["decimals"] and text.count(",") == 1:
            raise ValueError(
                f"the {heading_of(key)} {cell!r} may have a decimal comma or a separator of "
                "thousands. Write it with a decimal point, and no separator."
            )
        text = text.replace(",", "")
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    if values.is_missing(cell):
        return math.nan
    raise ValueError(
        f"the {heading_of(key)} {cell[:60]!r} is not a number. Correct it, or leave it empty."
    )


def _looks_like_a_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[+−-]?[\d.,][\d.,\s'’]*([eE][+-]?\d+)?", cell))
