# SHIM
# ruff: noqa
from neurocae.support.format_versions import RUN_FORMAT, MODEL_FORMAT, require_format
