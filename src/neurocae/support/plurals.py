"""Counts and lists in words, for messages and pages alike."""

from collections.abc import Iterable, Mapping


def counted(number: int, noun: str) -> str:
    """Write a count with its noun, such as `1 scan` or `1,200 scans`."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(items: Iterable[str], last: str = "and") -> str:
    """Join items as in `a, b and c`."""
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def class_counts(counts: Mapping[str, int]) -> str:
    """Write class sizes as in `40 AD and 50 NC`."""
    return listed(f"{count} {name}" for name, count in counts.items())
