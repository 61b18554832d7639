# SHIM
# ruff: noqa
from pipelines.definitions import Pipeline
