# SHIM
# ruff: noqa
from neurocae.cohort.parsing.identifiers import (
    DAYS_PER_MONTH,
    _ADNI,
    _OASIS,
    _OASIS3,
    _SCREENING,
    _BASELINE,
    _MONTHS_PER,
    _ELAPSED,
    normalise_text,
    canonical_id,
    subject_key,
    session_name,
    session_months,
    session_key,
    natural_key,
    folded,
    person,
    person_key,
)
