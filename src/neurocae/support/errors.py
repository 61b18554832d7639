"""Errors that are the user's to mend. The CLI prints them without a traceback and exits with 2."""

import re
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the input. The message names the file, the cause and the mend."""


class LeakError(UserError):
    """A subject would be both learnt from and tested on."""


class ServiceError(UserError):
    """MLflow, S3 or git failed, or gave back something damaged."""


class ScanRejectedError(Exception):
    """One scan is unusable. The message is the reason listed beside it; the others go on."""


def some_of(names: Iterable[str], *, limit: int = 8) -> str:
    """List names for a message, cut short where there are many."""
    ordered = sorted(names)
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + more


def without_credentials(text: str) -> str:
    """Take the user and password out of any URL in the text."""
    return re.sub(r"://[^/\s]*@", "://", text)
