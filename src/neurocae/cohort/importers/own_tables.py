# SHIM
# ruff: noqa
from neurocae.cohort.importers.plain import (
    _COHORT_TABLE_COLUMNS,
    user_tables,
    label_by_user_tables,
    own_tables,
    label_by_own_tables,
)
