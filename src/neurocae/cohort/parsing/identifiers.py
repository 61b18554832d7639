"""Normalisation of subject IDs and session names, so that different spellings compare equal."""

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


def normalise_text(text: str) -> str:
    """Normalise letter case, full-width forms and no-break spaces."""
    return unicodedata.normalize("NFKC", text).casefold()


def canonical_id(name: str) -> str:
    """Return the study's own ID for a subject: `sub-ADNI002S0295` becomes `002_S_0295`."""
    if adni := _ADNI.fullmatch(name):
        return f"{adni[1]}_S_{adni[2]}"
    if oasis := _OASIS.fullmatch(name):
        return f"OAS{oasis[1]}_{oasis[2]}"
    if oasis3 := _OASIS3.fullmatch(name):
        return oasis3[1].upper()
    return name


def subject_key(name: str) -> str:
    """Return a key that is equal for different spellings of one subject's ID."""
    return normalise_text(canonical_id(name)).removeprefix("sub-")


def session_name(session: str) -> str:
    """Return the session's name in lower case, without the BIDS prefix."""
    return normalise_text(session).removeprefix("ses-").rstrip(".")


def session_months(session: str) -> float | None:
    """Return the months since baseline, or None if the session's name does not give them."""
    name = session_name(session)
    if name in _BASELINE:
        return 0
    elapsed = _ELAPSED.fullmatch(name)
    return int(elapsed[2]) * _MONTHS_PER[elapsed[1]] if elapsed else None


@lru_cache(maxsize=4096)
def session_key(session: str) -> tuple:
    """Return a key that sorts sessions by time, and is equal for `ses-M00`, `M000` and `bl`."""
    name = session_name(session)
    if name in _SCREENING:
        return (0,)
    months = session_months(session)
    return (2, natural_key(name)) if months is None else (1, months)


def natural_key(text: str) -> tuple:
    """Return a key that sorts `MR2` before `MR10`."""
    parts = re.split(r"(\d{1,18})", text)
    return tuple(int(part) if place % 2 else part for place, part in enumerate(parts))
