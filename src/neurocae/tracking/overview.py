# SHIM
# ruff: noqa
from neurocae.tracking.decisions import COLUMNS, histories, row, decision_lines
