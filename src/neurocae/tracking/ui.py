# SHIM
# ruff: noqa
from neurocae.tracking.connection import runs_page, run_ui
