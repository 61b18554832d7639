# SHIM
# ruff: noqa
from neurocae.imaging.image_files import (
    MGH_VERSION,
    MGH_HAS_ORIENTATION,
    MILLIMETRES_PER_UNIT,
    StoredImage,
    with_geometry,
    _header_affine,
    _is_invertible,
    _in_millimetres,
    placed,
)
