# SHIM
# ruff: noqa
from neurocae.explain.inspection import ERRORS, _MASKED_CUBE_MM, reconstruction_errors, _cube_mask
