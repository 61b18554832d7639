# SHIM
# ruff: noqa
from neurocae.tracking.runs import _system_metrics
