"""Work spread over torch's own threads.

Those spin for a while after each of torch's operators, so a second pool would fight them for the
cores. Borrowing them also leaves one setting for the thread count, and one behaviour under fork.
"""

import ctypes
from collections.abc import Callable
from itertools import pairwise

import torch

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# The entry point of `#pragma omp parallel`, in whichever OpenMP library torch was linked to.
_on_each_thread = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_RUNS_PER_THREAD = 3


def spread(work: Callable[[int, int], None], count: int) -> None:
    """Call `work(start, stop)` on runs that cover range(count), in any order."""
    threads = torch.get_num_threads()
    if min(threads, count) <= 1 or not _on_each_thread:
        work(0, count)
        return
    pieces = min(count, threads * _RUNS_PER_THREAD)
    runs = iter(list(pairwise(count * piece // pieces for piece in range(pieces + 1))))
    errors: list[BaseException] = []

    def take_runs(_: object) -> None:
        try:
            for start, stop in runs:
                work(start, stop)
        except BaseException as error:  # Ctrl-C too: nothing can be raised through C.
            errors.append(error)

    _on_each_thread(_Callback(take_runs), None, threads, 0)
    if errors:
        raise errors[0]
