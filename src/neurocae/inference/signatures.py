# SHIM
# ruff: noqa
from neurocae.inference.recognition import _LENGTH, Signatures, _projected, _bins, _unit_length
