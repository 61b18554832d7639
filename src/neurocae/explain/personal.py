# SHIM
# ruff: noqa
from neurocae.explain.methods import _PERSONAL_PASSES, personal_map
