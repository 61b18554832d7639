# SHIM
# ruff: noqa
from neurocae.kernels.affine_warp import warp, _warp, _line, _locate, _lerp
