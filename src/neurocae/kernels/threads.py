# SHIM
# ruff: noqa
from neurocae.kernels.runtime import (
    _Callback,
    _on_each_thread,
    _CHUNKS_PER_THREAD,
    parallel_for,
    spread,
)
