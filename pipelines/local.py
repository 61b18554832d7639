# SHIM
# ruff: noqa
from pipelines.commands import run_locally
