# SHIM
# ruff: noqa
from neurocae.cohort.parsing.sheet import (
    MAX_ROWS,
    HEADER_WITHIN_ROWS,
    NOT_TEXT,
    Headings,
    Sheet,
    raise_problems,
    name_rows,
    read_sheet,
    columns_of,
    _header_candidates,
    _normalised,
    _column_indices,
    _other_indices,
    trimmed,
    _clean,
    _read_rows,
)
