# SHIM
# ruff: noqa
from neurocae.inference.scan_listing import (
    _BIDS,
    _OASIS,
    _with_names,
    _with_id_from_path,
    _names,
    _stem,
    _absolute,
)
