# SHIM
# ruff: noqa
from neurocae.training.batching import measure_batch_norms
