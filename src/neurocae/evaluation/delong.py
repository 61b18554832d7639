# SHIM
# ruff: noqa
from neurocae.evaluation.model_comparison import (
    PairedAucs,
    pair_aucs,
    compare_aucs,
    _placement_values,
    _count_below,
    Paired,
    pair,
    compare,
)
