# SHIM
# ruff: noqa
from neurocae.imaging.measures import (
    _AIR_FROM_MM,
    _LOWEST_CUT_MM,
    _SLICES_AROUND,
    _NORMAL_MAD,
    _NORMAL_10_TO_90,
    _artefacts,
    _slice_jump,
    _noise,
    _ghosting,
)
