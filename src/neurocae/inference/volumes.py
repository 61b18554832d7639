# SHIM
# ruff: noqa
from neurocae.inference.scan_volumes import _SETTINGS, _CRASHED, volume_table, _measured
