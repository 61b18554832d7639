# SHIM
# ruff: noqa
from neurocae.cohort.parsing.values import (
    DIAGNOSES,
    MAX_AGE,
    _ABSENT,
    _UNKNOWN,
    _synonyms,
    _DIAGNOSIS_WORDS,
    _SEXES,
    _VERDICTS,
    _BOOLEANS,
    is_missing,
    optional_text,
    _look_up,
    diagnosis,
    sex,
    verdict,
    simulated,
    number,
    age,
    orientation,
    subjects,
)
