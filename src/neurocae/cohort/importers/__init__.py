"""Importers that turn a download into a cohort table: ADNI, OASIS, BIDS, CAPS or any folder."""

from neurocae.cohort.importers.layouts import import_study
from neurocae.cohort.importers.saving import save_import

__all__ = ["import_study", "save_import"]
