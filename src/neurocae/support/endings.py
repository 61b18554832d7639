"""How a command or a pipeline's task ends when it cannot finish: one message, and a status."""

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

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GO_ON = "Finished work is kept, and the same command goes on from there."
_SECONDS_UNDISTURBED = 2
_MOMENT = 0.01


class _Interruption:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, and remembers which of them came."""

    def __init__(self) -> None:
        self.number = 0
        self._raised = -math.inf
        self._postponements = 0
        self._report_unraisable = sys.unraisablehook

    def on_signal(self, number: int, frame: FrameType | None) -> None:
        # `timeout` and DVC pass on what the whole group got, which must not cut the tidying short.
        if time.monotonic() - self._raised < _SECONDS_UNDISTURBED:
            return
        self.number = number
        if _in_database(frame) and self._postponements < _SECONDS_UNDISTURBED / _MOMENT:
            self._postponements += 1
            self._again_in_a_moment()
            return
        self._raised = time.monotonic()
        raise KeyboardInterrupt

    def on_unraisable(self, lost: Any) -> None:
        """Python drops an exception that strikes in a finaliser or in a callback from C."""
        if self.number and lost.exc_type is KeyboardInterrupt:
            self._raised = -math.inf
            self._again_in_a_moment()
        elif not self.number:  # After an interruption, half-built objects complain as they go.
            self._report_unraisable(lost)

    def _again_in_a_moment(self) -> None:
        timer = threading.Timer(_MOMENT, os.kill, (os.getpid(), self.number))
        timer.daemon = True
        timer.start()


def _in_database(frame: FrameType | None) -> bool:
    """A transaction that is broken off may keep mlflow.db locked, and our runs open."""
    callers = traceback.walk_stack(frame) if frame else ()
    return any("sqlalchemy" in caller.f_globals.get("__name__", "") for caller, _ in callers)


@contextmanager
def clean_ending() -> Iterator[None]:
    """Exit with 2 for what the user can mend, 130 after Ctrl-C and 143 after SIGTERM."""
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
            _leave(f"Stopped. {_GO_ON}", 128 + interruption.number)
        if isinstance(error, UserError):
            _leave(str(error), 2)
        if isinstance(error, OSError):
            mend = " Make room on that disk." * (error.errno in _NO_ROOM)
            _leave(f"{error.filename or 'Error'}: {error.strerror or error}.{mend} {_GO_ON}", 2)
        if is_out_of_memory(error):
            mend = "Add some or, if it was in training, lower training.memory_gb."
            _leave(f"The memory has run out. {mend} {_GO_ON}", 2)
        if isinstance(error, Exception):
            _leave(traceback.format_exc(), 1)  # Python's own would show a URL's credentials.
        raise
    finally:
        if not interruption.number:
            sys.unraisablehook = hook
            for number, handler in handlers.items():
                signal.signal(number, handler)


def _leave(message: str, status: int) -> NoReturn:
    say(message)
    sys.exit(status)
