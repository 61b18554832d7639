"""Counts and lists in words, for messages and pages alike."""

from collections.abc import Iterable, Mapping


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def listed(items: Iterable[str], last: str = "and") -> str:
    *others, final = items
    return f"{', '.join(others)} {last} {final}" if others else final


def class_counts(counts: Mapping[str, int]) -> str:
    return listed(f"{count} {name}" for name, count in counts.items())
