"""Parsers of single cells. Each raises `ValueError` with the cause and the fix."""

import math
import re
from collections.abc import Mapping

from neurocae.cohort.parsing.identifiers import normalise_text
from neurocae.config.schema import axis_codes

DIAGNOSES = ("NC", "sMCI", "pMCI", "MCI", "AD")
SUBGROUPS = ("emci", "lmci", "smc")
"""ADNI's groups that are read as part of a wider diagnosis."""
MAX_AGE = 130

_ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null"})
# ADNI writes -1 and -4 for a missing value.
_UNKNOWN = _ABSENT | {"n.a.", "nat", "none", "unknown", "missing", "-", "–", "—", ".", "?"}
_UNKNOWN |= {"-1", "-4", "−1", "−4", "-1.0", "-4.0"}


def _synonyms(**spellings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in spellings.items() for word in words.split()}


_DIAGNOSIS_WORDS = _synonyms(
    NC="nc cn nl hc smc control controls normal healthy healthycontrol normalcontrol "
    "cognitivelynormal nondemented",
    MCI="mci emci lmci mildcognitiveimpairment",
    sMCI="smci stablemci",
    pMCI="pmci progressivemci",
    AD="ad dementia demented alzheimer alzheimers alzheimerdisease alzheimersdisease",
)
_SEXES = _synonyms(F="f female woman w", M="m male man") | dict.fromkeys([*"oux", "other"], "")
_VERDICTS = _synonyms(ok="ok pass passed accept accepted", rejected="rejected reject fail failed")
_SPLITS = _synonyms(train="train training", test="test testing holdout heldout")
_BOOLEANS = _synonyms(yes="true yes y t 1", no="false no n f 0")


def is_missing(cell: str) -> bool:
    return cell.casefold() in _UNKNOWN


def optional_text(cell: str) -> str:
    return "" if cell.casefold() in _ABSENT else cell


def _look_up(cell: str, synonyms: Mapping[str, str], *, what: str, allowed: str) -> str:
    if is_missing(cell):
        return ""
    word = re.sub(r"[\s_.'’-]", "", normalise_text(cell))
    if word not in synonyms:
        raise ValueError(f"unknown {what} {cell[:60]!r}. Write {allowed}, or leave it empty.")
    return synonyms[word]


def diagnosis(cell: str) -> str:
    # In ADNI's "MCI to Dementia", the visit's diagnosis is the second.
    current = re.sub(r"(?i)^(NL|CN|MCI|Dementia) to ", "", cell)
    return _look_up(
        current, _DIAGNOSIS_WORDS, what="diagnosis", allowed="NC, MCI, sMCI, pMCI or AD"
    )


def sex(cell: str) -> str:
    return _look_up(cell, _SEXES, what="sex", allowed="F or M")


def verdict(cell: str) -> str:
    return _look_up(cell, _VERDICTS, what="qc verdict", allowed="ok or rejected")


def split(cell: str) -> str:
    return _look_up(cell, _SPLITS, what="split", allowed="train or test")


def simulated(cell: str) -> bool:
    return _look_up(cell, _BOOLEANS, what="value of simulated", allowed="true or false") == "yes"


def number(cell: str, *, what: str, most: float) -> float:
    """Parse a number from 0 to `most`. A comma is decimal: no such quantity reaches 1,000."""
    if is_missing(cell):
        return math.nan
    try:
        value = float(normalise_text(cell).replace(",", "."))
    except ValueError:
        value = math.nan
    if not 0 <= value <= most:
        raise ValueError(
            f"the {what} {cell[:60]!r} is not a number from 0 to {most:g}. "
            "Correct it, or leave it empty."
        )
    return value


def age(cell: str) -> float:
    # BIDS caps ages at "89+", and DICOM writes "072Y".
    years = re.sub(r"(?i)(?<=\d)\s?(\+|y|yrs?|years?)$", "", cell)
    return number(years, what="age", most=MAX_AGE)


def orientation(cell: str) -> str:
    try:
        return "" if is_missing(cell) else axis_codes(cell)
    except ValueError as error:
        raise ValueError(f"unknown orientation {cell[:60]!r}: {error}.") from error


def subjects(cell: str) -> tuple[str, ...]:
    names = (name.strip() for name in re.split("[;|]", cell))
    return tuple(dict.fromkeys(name for name in names if name))
