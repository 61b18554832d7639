"""The cores that this process may use, thread pools, and memory allocator tuning."""

import ctypes
import os
import platform
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

import joblib
from threadpoolctl import threadpool_limits

_TRANSFERS_AT_ONCE = 8
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def cores() -> int:
    """Count the cores that this process may use. In a pod that is its limit, not the node's."""
    allowed = joblib.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(allowed, int(asked))) if asked.isdigit() else allowed


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Otherwise every training step faults its maps in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def on_every_core[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Map NumPy work over all cores, in order.

    Each item has one thread, so no result depends on the number of cores.
    """
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(function, items)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Map a function that waits on a disk or the network over a thread pool, in order."""
    pool = ThreadPoolExecutor(_TRANSFERS_AT_ONCE)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # After one failure, the rest need not time out too.
