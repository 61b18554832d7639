# SHIM
# ruff: noqa
from neurocae.kernels.simd import copies, load_tile, store_tile, add_outer, add_rows, add_to_rows
