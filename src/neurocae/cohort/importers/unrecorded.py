# SHIM
# ruff: noqa
from neurocae.cohort.importers.inferred_edits import (
    _REASONS,
    without_copies,
    as_chosen,
    infer_entry,
    _is_imported,
    _present_path,
)
