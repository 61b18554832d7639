# SHIM
# ruff: noqa
from neurocae.cohort.importers.record import (
    Row,
    _COMPARED,
    rows_of,
    _is_empty,
    differences,
    edited,
    image_name,
    is_same_image,
    match,
    _exact_keys,
    _loose_keys,
    _similarity,
)
