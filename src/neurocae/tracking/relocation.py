# SHIM
# ruff: noqa
from neurocae.tracking.connection import _PATH_COLUMNS, _relocate_artifacts
