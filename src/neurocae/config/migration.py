"""Settings that another release stored, as today's.

Whoever renames, removes or adds a setting enters it here. A test compares these tables with what
each release stored, and fails until they account for every difference.
"""

from typing import Any

RENAMED: dict[str, str] = {}
"""A former key → today's."""

REMOVED: frozenset[str] = frozenset()
"""Keys that no longer have any effect."""

ADDED: dict[str, Any] = {}
"""A newer key → the value that does what was done before there was such a key."""


def current_key(key: str) -> str | None:
    """None where the setting has been removed."""
    while key in RENAMED:
        key = RENAMED[key]
    return None if key in REMOVED else key
