# SHIM
# ruff: noqa
from neurocae.imaging.normalise import _THREAD_POOLS, single_threaded_blas, Normalised
