"""Which values of a `params.yaml` the user chose, and which `init` merely listed."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Self

_HEADER = re.compile(
    r"^# Written by neurocae (?P<release>\S+?)(?: from the preset (?P<preset>\w+))?\."
    r"(?: Chosen: (?P<chosen>.*)\.)?\s*$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Provenance:
    """What `init` made a file from. It is kept in the file's first comment."""

    release: str
    preset: str | None = None
    chosen: Collection[str] = ()
    """Keys that are the user's whatever their values, as those given with `--set` are."""

    def header(self) -> str:
        preset = f" from the preset {self.preset}" if self.preset else ""
        chosen = f" Chosen: {', '.join(self.chosen)}." if self.chosen else ""
        return (
            f"# Written by neurocae {self.release}{preset}.{chosen}\n"
            "# A command's --preset replaces the values that you have not edited.\n\n"
        )

    @classmethod
    def read(cls, text: str) -> Self | None:
        if found := _HEADER.search(text):
            return cls(found["release"], found["preset"], (found["chosen"] or "").split(", "))
        return None


def infer_preset(
    values: Mapping[str, Any], presets: Mapping[str, Mapping[str, Any]], *, asked: str
) -> str | None:
    """Guess the preset that a file without a header was made from, by their common values.

    A wrong guess at the preset that is `asked` for loses no edit, so less evidence does for it.
    """
    for name, preset in presets.items():
        same = sum(values.get(key) == value for key, value in preset.items())
        if same / len(preset) > (0.5 if name == asked else 0.8):
            return name
    return None
