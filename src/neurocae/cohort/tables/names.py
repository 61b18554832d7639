"""Which spellings name the same person, and which the same visit."""

import re
import unicodedata
from functools import lru_cache

DAYS_PER_MONTH = 365.25 / 12

_ADNI = re.compile(r"(?i)(?:sub-)?(?:ADNI_?)?(\d{3})_?S_?(\d{4,5})")
_OASIS = re.compile(r"(?i)(?:sub-)?OAS(?:IS)?([12])_?(\d{4})(?:_MR\d+)?")
_OASIS3 = re.compile(r"(?i)(?:sub-)?(OAS3\d{4})")
_SCREENING = frozenset({"sc", "scmri", "screening"})
_BASELINE = frozenset({"bl", "baseline"})
_MONTHS_PER = {"m": 1, "month": 1, "y": 12, "year": 12, "d": 1 / DAYS_PER_MONTH}
_ELAPSED = re.compile(r"(m|month|y|year|d)[ _-]?(\d{1,6})")


def folded(text: str) -> str:
    """`text` without letter case, full-width forms and no-break spaces."""
    return unicodedata.normalize("NFKC", text).casefold()


def person(name: str) -> str:
    """The study's own ID for a person: `sub-ADNI002S0295` is `002_S_0295`."""
    if adni := _ADNI.fullmatch(name):
        return f"{adni[1]}_S_{adni[2]}"
    if oasis := _OASIS.fullmatch(name):
        return f"OAS{oasis[1]}_{oasis[2]}"
    if oasis3 := _OASIS3.fullmatch(name):
        return oasis3[1].upper()
    return name


def person_key(name: str) -> str:
    """Equal for IDs that a reader would take for one person's."""
    return folded(person(name)).removeprefix("sub-")


def session_name(session: str) -> str:
    return folded(session).removeprefix("ses-").rstrip(".")


def session_months(session: str) -> float | None:
    """Months since baseline, where the session's name tells."""
    name = session_name(session)
    if name in _BASELINE:
        return 0
    elapsed = _ELAPSED.fullmatch(name)
    return int(elapsed[2]) * _MONTHS_PER[elapsed[1]] if elapsed else None


@lru_cache(maxsize=4096)
def session_key(session: str) -> tuple:
    """Sorts sessions by time, and is equal for `ses-M00`, `M000` and `bl`."""
    name = session_name(session)
    if name in _SCREENING:
        return (0,)
    months = session_months(session)
    return (2, natural_key(name)) if months is None else (1, months)


def natural_key(text: str) -> tuple:
    """Sorts `MR2` before `MR10`."""
    parts = re.split(r"(\d{1,18})", text)
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))
