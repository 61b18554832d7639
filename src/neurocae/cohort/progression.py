# SHIM
# ruff: noqa
from neurocae.cohort.label_rules import (
    HORIZON_MONTHS,
    GRACE_MONTHS,
    Label,
    months_between,
    label_mci,
)
