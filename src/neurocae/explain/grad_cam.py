# SHIM
# ruff: noqa
from neurocae.explain.attribution import NoSpatialMapsError, grad_cam, _upsampled, _receptive_extent
