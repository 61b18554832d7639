# SHIM
# ruff: noqa
from neurocae.cohort.tables.records import (
    MAX_UNPACKED_MB,
    MAX_SHARED_MB,
    SAVE_AGAIN,
    Records,
    worksheets,
    _require_small,
    _cells,
    _as_shown,
)
