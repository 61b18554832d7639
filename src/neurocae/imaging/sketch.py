# SHIM
# ruff: noqa
from neurocae.imaging.scan_comparison import _VOXELS, _BRAIN_LEVEL, sketch_block, sketch_of
