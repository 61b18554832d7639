# SHIM
# ruff: noqa
from neurocae.inference.server import (
    MAX_SCANS,
    _MAX_JSON_VALUES,
    _TOO_MANY,
    _USAGE,
    BadRequestError,
    scans_in,
    _scan_column,
)
