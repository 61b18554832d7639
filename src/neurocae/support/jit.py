"""Numba's compiler, with the machine code kept on disk between runs."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use. The code runs without the GIL, and checks no bounds."""
    try:
        return numba.njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return numba.njit(nogil=True, **options)(function)
