"""Worker processes that may die, and that never outlive their parent.

The usual pools cannot say which item a dead worker held, and leave orphans after `kill -9`.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from joblib.externals.loky.backend.context import LokyContext

from neurocae.support.errors import is_out_of_memory

# A fork has its imports already. Where forking is unsafe, loky's way needs no `__main__` guard.
_CONTEXT = multiprocessing.get_context("fork") if sys.platform == "linux" else LokyContext()
_SECONDS_TO_UNWIND = 1
_INTERRUPTS = {signal.SIGINT, signal.SIGTERM}


def in_workers[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, workers: int
) -> Generator[tuple[Item, Result | None], None, None]:
    """Yield each item with its result, or None if its worker died. Closing stops the workers."""
    waiting = deque(items)
    processes: dict[Any, Any] = {}
    assigned: dict[Any, Item] = {}

    def start() -> Connection:
        ours, theirs = _CONTEXT.Pipe()
        arguments = function, theirs, os.getpid()
        process = _CONTEXT.Process(target=_serve, args=arguments, daemon=True)
        # Held back until the worker has handlers of its own.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, _INTERRUPTS)
        try:
            process.start()
            processes[ours] = process
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        theirs.close()
        return ours

    def assign(pipe: Any) -> None:
        assigned[pipe] = waiting.popleft()
        with suppress(ConnectionError):  # It has died, which the next read shows.
            pipe.send(assigned[pipe])

    try:
        while waiting or assigned:
            while waiting and len(assigned) < workers:
                assign(start())
            pipe: Any = wait(list(assigned))[0]
            item = assigned.pop(pipe)
            try:
                result, error = pipe.recv()
            except (EOFError, ConnectionError):
                _stop({pipe: processes.pop(pipe)})
                yield item, None
                continue
            if error:
                raise error
            if waiting:
                assign(pipe)
            else:
                _stop({pipe: processes.pop(pipe)})
            yield item, result
    finally:
        _stop(processes)


def _stop(processes: dict[Any, Any]) -> None:
    for process in processes.values():
        process.terminate()
    deadline = time.monotonic() + _SECONDS_TO_UNWIND
    for pipe, process in processes.items():
        process.join(max(0, deadline - time.monotonic()))
        if process.is_alive():
            os.kill(process.pid, signal.SIGKILL)
            process.join()
        pipe.close()


def _serve(function: Callable[[Any], Any], pipe: Connection, parent: int) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # For libraries that are yet to be imported.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends Ctrl-C to all of us.
    signal.signal(signal.SIGTERM, _unwind)
    try:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _INTERRUPTS)
        threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
        while True:
            item = pipe.recv()
            try:
                answer: tuple[Any, Exception | None] = function(item), None
            except Exception as error:
                if is_out_of_memory(error):
                    return  # As if the system had killed it for the same lack.
                answer = None, error
            pipe.send(answer)
    finally:
        os._exit(0)  # What a fork inherited, such as a lock or a database, is the parent's to end.


def _unwind(number: int, frame: object) -> None:
    """Exit on the first SIGTERM and ignore later ones, so that temporary files are removed."""
    signal.signal(signal.SIGTERM, lambda number, frame: None)
    sys.exit()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SECONDS_TO_UNWIND)
    os._exit(0)
