# SHIM
# ruff: noqa
from neurocae.imaging.template import Atlas, load_atlas
