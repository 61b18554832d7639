# SHIM
# ruff: noqa
from neurocae.evaluation.metrics import most_probable, confusion, class_metrics
