# SHIM
# ruff: noqa
from neurocae.imaging.scan_comparison import (
    _LIMIT_MM,
    _FWHM_MM,
    _STEPS,
    _THIN_MM,
    _THIN_AXIS_WEIGHT,
    MeanScan,
    _rms,
)
