# SHIM
# ruff: noqa
from neurocae.kernels.runtime import HAS_AVX512, _OPTIONS, subroutine, kernel
