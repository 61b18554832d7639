# SHIM
# ruff: noqa
from neurocae.cohort.importers.layouts import (
    Importer,
    _LAYOUTS,
    _LEFT_OUT_IN_ERROR,
    import_study,
    _importer,
)
