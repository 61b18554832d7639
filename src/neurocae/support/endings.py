# SHIM
# ruff: noqa
from neurocae.support.exits import (
    _DISK_FULL,
    _RESUMABLE,
    _GRACE_SECONDS,
    _RESEND_SECONDS,
    _Interruption,
    _in_database,
    clean_exit,
    _exit,
    clean_ending,
)
