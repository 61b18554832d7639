# SHIM
# ruff: noqa
from neurocae.cohort.importers.import_result import (
    LegacyValues,
    Scan,
    LeftOut,
    ImportDraft,
    Imported,
    Former,
    Findings,
)
