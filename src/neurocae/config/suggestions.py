"""The message for an unknown setting, with the keys that the user may have meant."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from neurocae.support.errors import some_of

_MIN_SIMILARITY = 0.75


def unknown_setting(key: str, known: Sequence[str]) -> str:
    """Explain why `key` is none of the `known` dotted keys, and what to write instead."""
    if members := [name for name in known if name.startswith(f"{key}.")]:
        return f"{key} is a section. Set one of {some_of(members)}."
    if near := near_keys(key, known):
        return f"there is no setting {key}. Did you mean {' or '.join(near)}?"
    prefix = f"{key.partition('.')[0]}."
    if members := [name.removeprefix(prefix) for name in known if name.startswith(prefix)]:
        return f"there is no setting {key}. That section has {', '.join(members)}."
    outermost = dict.fromkeys(name.partition(".")[0] for name in known)
    return f"there is no setting {key}. The settings and sections are {', '.join(outermost)}."


def near_keys(key: str, known: Sequence[str]) -> list[str]:
    """Find the known keys that `key` is a likely slip for, preferring its own section.

    Section and name are compared apart, or a long section would make all of its keys look alike.
    """
    if same := [other for other in known if _letters(other) == _letters(key)]:
        return same
    section, _, name = key.lower().rpartition(".")
    in_section = [other for other in known if _similarity(section, other.rpartition(".")[0])]
    scores = {other: _similarity(name, other.rpartition(".")[2]) for other in known}
    for candidates in (in_section, known):
        if best := max((scores[other] for other in candidates), default=0):
            return [other for other in candidates if scores[other] == best]
    return []


def _similarity(typed: str, name: str) -> float:
    """Score two names from 0, for unrelated ones, to 1."""
    ratio = SequenceMatcher(None, typed, name).ratio()
    if ratio >= _MIN_SIMILARITY:
        return ratio
    # `lr` and `rate` both stand for `learning_rate`.
    words = name.split("_")
    is_short_form = len(words) > 1 and typed in (*words, "".join(word[:1] for word in words))
    return _MIN_SIMILARITY if is_short_form else 0


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())
