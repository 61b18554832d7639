# SHIM
# ruff: noqa
from neurocae.kernels.reordering import interleave, _Interleave, _copy, _copy_rows
