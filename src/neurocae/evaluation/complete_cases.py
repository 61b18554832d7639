# SHIM
# ruff: noqa
from neurocae.evaluation.model_comparison import CompleteCases, complete_cases
