# SHIM
# ruff: noqa
from neurocae.imaging.intensity import _SAMPLES, restore_zero, sample_of, _padding, faces_of
