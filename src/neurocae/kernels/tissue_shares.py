# SHIM
# ruff: noqa
from neurocae.kernels.block_sigmoids import (
    _ONE,
    _LIMIT,
    _ROOT,
    _TAYLOR,
    mean_sigmoids,
    _sigmoid,
    _fill_planes,
)
