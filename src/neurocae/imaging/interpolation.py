# SHIM
# ruff: noqa
from neurocae.imaging.filters import _CHUNK, trilinear, _interpolate
