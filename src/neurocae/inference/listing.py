# SHIM
# ruff: noqa
from neurocae.inference.scan_listing import (
    _TABLE_SUFFIXES,
    _COLUMNS,
    list_scans,
    table_scans,
    _scans_of,
    _unlisted,
    _image_key,
    _visit_key,
)
