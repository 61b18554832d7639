# SHIM
# ruff: noqa
from neurocae.cohort.importers.adni_tables import (
    _COLLECTION,
    _CLINICAL,
    _SIGNATURE,
    _STATES,
    _CHANGES,
    find_adni_tables,
    is_collection,
    rid,
    _image_id,
    _group,
    _coded,
    _visits,
    read_collection,
    read_clinical,
)
