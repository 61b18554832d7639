# SHIM
# ruff: noqa
from neurocae.report.quality_page import _MARGIN_TOLERANCE, rank_scans, _margins, _weakest
