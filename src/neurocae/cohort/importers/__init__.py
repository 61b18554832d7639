"""From a study as it was downloaded to a cohort table: ADNI, OASIS, BIDS, CAPS or any folder."""

from neurocae.cohort.importers.saving import save_import
from neurocae.cohort.importers.study import import_study

__all__ = ["import_study", "save_import"]
