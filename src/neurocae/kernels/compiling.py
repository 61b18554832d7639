"""From Python functions to machine code, which is kept on disk between runs."""

from collections.abc import Callable
from typing import Any

import numba
import torch

from neurocae.support.code_version import code_digest
from neurocae.support.hashing import digest
from neurocae.support.jit import compiled

HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}

subroutine: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    no_cpython_wrapper=True, forceinline=True, **_OPTIONS
)
"""For a function that only kernels call."""


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    # The name is that of the cache's file. Numba itself overlooks changes to the modules that a
    # kernel calls, and processes that write two variants to one file at once can mix them up.
    variant = [cell.cell_contents for cell in function.__closure__ or ()]
    function.__qualname__ += digest(code_digest(function.__module__), variant, HAS_AVX512)[:12]
    return compiled(function, **_OPTIONS)
