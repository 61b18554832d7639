# SHIM
# ruff: noqa
from neurocae.evaluation.predictions import Calibration
