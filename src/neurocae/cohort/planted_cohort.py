# SHIM
# ruff: noqa
from neurocae.cohort.planting import HealthyHead, plant_cohort, _write
