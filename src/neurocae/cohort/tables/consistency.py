# SHIM
# ruff: noqa
from neurocae.cohort.table import Contradiction, contradictions, _two_spellings, _two_diagnoses
