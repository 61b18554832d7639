"""Exit handling for commands and pipeline tasks: one message and a status, on error or signal."""

import errno
import math
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from neurocae.support.errors import UserError, is_out_of_memory
from neurocae.support.progress import say

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_RESUMABLE = "Finished work is kept, and the same command goes on from there."
_GRACE_SECONDS = 2
_RESEND_SECONDS = 0.01


class _Interruption:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, and remembers which of them came."""

    def __init__(self) -> None:
        self.number = 0
        self._raised = -math.inf
        self._postponements = 0
        self._report_unraisable = sys.unraisablehook

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        # `timeout` and DVC pass on what the whole group got, which must not cut the cleanup short.
        if time.monotonic() - self._raised < _GRACE_SECONDS:
            return
        self.number = number
        if _in_database(frame) and self._postponements < _GRACE_SECONDS / _RESEND_SECONDS:
            self._postponements += 1
            self._resend_signal()
            return
        self._raised = time.monotonic()
        raise KeyboardInterrupt

    def on_unraisable(self, lost: Any) -> None:
        """Resend a signal whose exception Python dropped, in a finaliser or a C callback."""
        if self.number and lost.exc_type is KeyboardInterrupt:
            self._raised = -math.inf
            self._resend_signal()
        elif not self.number:  # After an interruption, half-built objects complain as they go.
            self._report_unraisable(lost)

    def _resend_signal(self) -> None:
        timer = threading.Timer(_RESEND_SECONDS, os.kill, (os.getpid(), self.number))
        timer.daemon = True
        timer.start()


def _in_database(frame: FrameType | None) -> bool:
    """Tell whether SQLAlchemy is running: interrupted, it may leave mlflow.db locked."""
    callers = traceback.walk_stack(frame) if frame else ()
    return any("sqlalchemy" in caller.f_globals.get("__name__", "") for caller, _ in callers)


@contextmanager
def clean_exit() -> Iterator[None]:
    """Exit with 2 for what the user can fix, 130 after Ctrl-C and 143 after SIGTERM."""
    interruption, hook = _Interruption(), sys.unraisablehook
    handlers = {
        number: signal.signal(number, interruption.on_signal)
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) != signal.SIG_IGN  # As in a shell's background job.
    }
    sys.unraisablehook = interruption.on_unraisable
    try:
        yield
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:  # A server's usual end.
            raise
        if interruption.number:  # Whatever the error is: libraries turn interruptions into theirs.
            _exit(f"Stopped. {_RESUMABLE}", 128 + interruption.number)
        if isinstance(error, UserError):
            _exit(str(error), 2)
        if isinstance(error, OSError):
            fix = " Make room on that disk." if error.errno in _DISK_FULL else ""
            _exit(f"{error.filename or 'Error'}: {error.strerror or error}.{fix} {_RESUMABLE}", 2)
        if is_out_of_memory(error):
            fix = "Add some or, if it was in training, lower training.memory_gb."
            _exit(f"The memory has run out. {fix} {_RESUMABLE}", 2)
        if isinstance(error, Exception):
            _exit(traceback.format_exc(), 1)  # Python's own would show a URL's credentials.
        raise
    finally:
        if not interruption.number:
            sys.unraisablehook = hook
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _exit(message: str, status: int) -> NoReturn:
    say(message)
    sys.exit(status)
