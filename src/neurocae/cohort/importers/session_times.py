# SHIM
# ruff: noqa
from neurocae.cohort.importers.sessions import (
    CAPPED_AGE,
    _FIRST,
    schedule,
    months_by_name,
    months_from,
    in_order,
)
