# SHIM
# ruff: noqa
from pipelines.definitions import training_pipeline, _steps
