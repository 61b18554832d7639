# SHIM
# ruff: noqa
from neurocae.imaging.image_files import (
    MAX_VOXELS,
    LARGEST_HEAD,
    MAX_GZIP_RATIO,
    LONGEST_HEADER,
    DVC_POINTER,
    DAMAGED,
    read_image,
    rejecting_oversized,
    _quiet_nibabel,
    _open,
    _first_bytes,
    _refuse_pointer,
    _parse_header,
    _voxels,
    _volume_shape,
    rejecting_outsized,
)
