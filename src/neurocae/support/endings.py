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
from typing import Any, NoReturn

from neurocae.support.errors import UserError
from neurocae.support.progress import say

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_GO_ON = "Finished work is kept, and the same command goes on from there."
_SECONDS_UNDISTURBED = 2


class _Interruption:
    """Turns SIGINT and SIGTERM into KeyboardInterrupt, and remembers which of them came."""

    def __init__(self) -> None:
        self.number = 0
        self._raised = -math.inf
        self._report_unraisable = sys.unraisablehook

    def on_signal(self, number: int, frame: object) -> None:
        # `timeout` and DVC pass on what the whole group got, which must not cut the tidying short.
        if time.monotonic() - self._raised > _SECONDS_UNDISTURBED:
            self.number, self._raised = number, time.monotonic()
            raise KeyboardInterrupt

    def on_unraisable(self, lost: Any) -> None:
        """Python drops an exception that strikes in a finaliser or in a callback from C."""
        if self.number and lost.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, self._again).start()
        elif not self.number:  # After an interruption, half-built objects complain as they go.
            self._report_unraisable(lost)

    def _again(self) -> None:
        self._raised = -math.inf
        os.kill(os.getpid(), self.number)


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
        if isinstance(error, MemoryError):
            _leave(f"The memory has run out. {_GO_ON}", 2)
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
