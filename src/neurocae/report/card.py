# SHIM
# ruff: noqa
from neurocae.report.results_page import model_card
