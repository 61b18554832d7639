# SHIM
# ruff: noqa
from neurocae.kernels.reordering import unpack, _reverse_axes
