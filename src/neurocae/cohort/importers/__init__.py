"""Importers that make a cohort table of ADNI, OASIS, BIDS, a tool's output or any folder."""

from neurocae.cohort.importers.layouts import import_study
from neurocae.cohort.importers.saving import as_study_cohort, save_import

__all__ = ["as_study_cohort", "import_study", "save_import"]
