# SHIM
# ruff: noqa
from neurocae.kernels.runtime import (
    _CACHE_LINE,
    can_use_kernels,
    channels_last,
    to_tensor,
    aligned_empty,
    aligned_zeros,
    scratch,
    empty,
    suits_kernels,
    as_maps,
)
