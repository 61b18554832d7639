"""Errors that are the user's to fix. The CLI prints them without a traceback and exits with 2."""

import re
from collections.abc import Iterable

# A password may hold a slash, as AWS's keys do. The `git` of ssh://git@host is no secret, and the
# repository cannot be cloned without it.
_LOGIN = re.compile(r"(?!(?<=ssh)://[^/\s:@]+@)://(?:[^/\s:@]*:(?!\d+/)\S*|[^/\s]*)@")
# Libraries also quote a URL without its scheme and host.
_QUERY = re.compile(r"(?<=\S)\?[\w.%-]+=\S*?(?=['\"),.:]*(?:\s|$))")


class UserError(Exception):
    """A mistake in the input. The message names the file, the cause and the fix."""


class LeakError(UserError):
    """A subject would be both learnt from and tested on."""


class DivergedError(UserError):
    """A fit's loss or weights are no longer finite."""


class ServiceError(UserError):
    """MLflow, S3 or git failed, or gave back something damaged."""


class DamagedError(ServiceError):
    """A file in the remote cache does not match its hash."""


class ScanRejectedError(Exception):
    """One scan is unusable. The message is the reason listed beside it; the others go on."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether Python or torch ran out of memory.

    Torch raises a RuntimeError: a subclass on a GPU, but on a CPU a plain one, which only its text
    identifies.
    """
    in_torch = type(error).__name__ == "OutOfMemoryError" or "DefaultCPUAllocator" in str(error)
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and in_torch)


def some_of(names: Iterable[str], *, limit: int = 8) -> str:
    """List names for a message, cut short where there are many."""
    ordered = sorted(names)
    more = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + more


def without_credentials(text: str) -> str:
    """Take the login and the query, where tokens go, out of any URL in the text."""
    return _QUERY.sub("", _LOGIN.sub("://", text))


def refuse_credentials(address: str, *, what: str, where: str) -> None:
    """Reject credentials in an address that is shown or stored, such as a run's parameter.

    `what` names the address in the message, and `where` the right place for credentials.
    """
    if without_credentials(address) != address:
        raise UserError(
            f"{what} holds credentials, which everyone who sees the run would see. "
            f"Give the plain URL, and put them in {where}."
        )
