# SHIM
# ruff: noqa
from neurocae.evaluation.model_comparison import (
    BASELINES,
    _COMPARED,
    paired_differences,
    unpaired_difference,
)
