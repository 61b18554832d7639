# SHIM
# ruff: noqa
from neurocae.tracking.decision_history import (
    GATE_VERSION,
    SIMULATED_OVER_REAL,
    _MAX_REASON_LENGTH,
    Deficit,
    Decision,
    clean_reason,
    Version,
    History,
    users_reason,
)
