# SHIM
# ruff: noqa
from neurocae.imaging.normalise import (
    _BRIGHT_LEVEL,
    _WHOLE_BRAIN_MM,
    _HEMISPHERES_MM,
    _LARGEST_MODULATED,
    _LARGEST_BYTE,
    _unregistered,
    _is_grey_matter_map,
    _as_grey_matter,
    _holds_a_brain,
    _whole_head,
    _blank_mm,
    unregistered,
)
