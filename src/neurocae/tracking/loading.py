# SHIM
# ruff: noqa
from neurocae.tracking.model_loading import load_model, is_registered
