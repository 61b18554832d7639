# SHIM
# ruff: noqa
from neurocae.cohort.importers.visit_history import (
    Visit,
    visits_of,
    first_known,
    nearest_diagnosed,
    label_by_date,
    outside_window,
    progression_note,
)
