# SHIM
# ruff: noqa
from neurocae.imaging.head import (
    FINE_SHAPE,
    _SURELY_BRAIN,
    _NEVER_BRAIN,
    _OPENING_SIGMA,
    _GROWTH,
    _CLOSING_SIGMA,
    brain_mask,
    SHAPE,
)
