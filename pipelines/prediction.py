# SHIM
# ruff: noqa
from pipelines.definitions import prediction_pipeline
