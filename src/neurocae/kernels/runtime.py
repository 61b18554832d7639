"""What every kernel needs: compilation, threads, and conversion between tensors and arrays."""

import ctypes
import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from neurocae.support.code_version import code_digest
from neurocae.support.hashing import digest
from neurocae.support.jit import compiled

_CACHE_LINE = 64

HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}

subroutine: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.njit(
    no_cpython_wrapper=True, forceinline=True, **_OPTIONS
)
"""Decorator for a function that only kernels call, and that is inlined into them."""

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# The entry point of `#pragma omp parallel`, in whichever OpenMP library torch was linked to.
_on_each_thread = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_CHUNKS_PER_THREAD = 3


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function with Numba, and keep the machine code on disk between runs."""
    # The name is that of the cache's file. Numba itself overlooks changes to the modules that a
    # kernel calls, and processes that write two variants to one file at once can mix them up.
    variant = [cell.cell_contents for cell in function.__closure__ or ()]
    function.__qualname__ += digest(code_digest(function.__module__), variant, HAS_AVX512)[:12]
    return compiled(function, **_OPTIONS)


def parallel_for(work: Callable[[int, int], None], count: int) -> None:
    """Call `work(start, stop)` on chunks that cover range(count), in any order.

    It borrows torch's own threads. Those spin for a while after each of torch's operators, so a
    second pool would fight them for the cores. It also leaves one setting for the thread count, and
    one behaviour under fork.
    """
    threads = torch.get_num_threads()
    if min(threads, count) <= 1 or not _on_each_thread:
        work(0, count)
        return
    chunks = min(count, threads * _CHUNKS_PER_THREAD)
    ranges = iter(list(pairwise(count * chunk // chunks for chunk in range(chunks + 1))))
    errors: list[BaseException] = []

    def take_ranges(_: object) -> None:
        try:
            for start, stop in ranges:
                work(start, stop)
        except BaseException as error:  # Ctrl-C too: nothing can be raised through C.
            errors.append(error)

    _on_each_thread(_Callback(take_ranges), None, threads, 0)
    if errors:
        raise errors[0]


def can_use_kernels(*tensors: Tensor) -> bool:
    """Whether all are non-empty float32 tensors on the CPU, as the kernels need."""
    return all(each.is_cpu and each.dtype == torch.float32 and each.numel() for each in tensors)


def channels_last(maps: Tensor) -> np.ndarray:
    """Return an array of scans × grid × channels in C order, copying only if necessary."""
    return maps.detach().movedim(1, -1).contiguous().numpy()


def to_tensor(values: np.ndarray) -> Tensor:
    """Wrap a channels-last array as a tensor of scans × channels × grid."""
    return torch.from_numpy(values).movedim(-1, 1).detach()  # No view, so it may change in place.


def aligned_empty(*shape: int) -> np.ndarray:
    """Allocate float32 on a cache line: a vector that straddles two loads half as fast."""
    size = 4 * math.prod(shape)
    buffer = np.empty(size + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:size].view(np.float32).reshape(shape)


def aligned_zeros(*shape: int) -> np.ndarray:
    """Allocate zeros, aligned as by `aligned_empty`."""
    values = aligned_empty(*shape)
    values.fill(0)
    return values
