"""What an importer gives back."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from neurocae.cohort.tables.sheet import NOT_TEXT
from neurocae.cohort.tables.values import DIAGNOSES
from neurocae.support.plurals import counted


@dataclass
class Former:
    """What 0.1.0 made of a scan. In a table that it wrote, these values are not the user's."""

    path: Path | None = None
    diagnosis: str = ""
    date: str = ""
    copies: list[Path] = field(default_factory=list)
    """The visit's other images, each of which got a row too."""


@dataclass(kw_only=True)
class Scan:
    """One row of the cohort table, and the `reason` for plain MCI or for no diagnosis."""

    subject: str
    session: str = ""
    path: Path
    diagnosis: str = ""
    date: str = ""
    age: float = math.nan
    sex: str = ""
    site: str = ""
    orientation: str = ""
    qc: str = ""
    distinct_from: tuple[str, ...] = ()
    simulated: bool = False
    reason: str = ""
    former: Former = field(default_factory=Former)


class LeftOut(NamedTuple):
    path: Path
    reason: str

    def __str__(self) -> str:
        path = str(self.path)
        return f"{repr(path) if NOT_TEXT.search(path) else path}: {self.reason}"


@dataclass
class Findings:
    """What an importer has gathered so far."""

    study: str
    scans: list[Scan] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)

    def leave_out(self, path: Path, reason: str) -> None:
        self.left_out.append(LeftOut(path, reason))


@dataclass(frozen=True)
class Imported:
    study: str
    cohort: pd.DataFrame
    """As `read_cohort` gives it, with a `reason` for each plain MCI or unlabelled scan."""
    left_out: list[LeftOut]
    notes: list[str]
    tables: list[Path]
    """The tables that were read."""
    root: Path
    former: dict[str, Former]
    """By the scan's path."""

    def summary(self) -> list[str]:
        """Lines for the user. The counts come last, as the left-out scans may fill many screens."""
        lines = [f"Left out {scan}" for scan in self.left_out] + self.notes
        for diagnosis in (*DIAGNOSES, ""):
            scans = self.cohort[self.cohort["diagnosis"] == diagnosis]
            if len(scans):
                subjects = counted(scans["subject"].nunique(), "subject")
                name = diagnosis or "unlabelled"
                lines.append(f"{name}: {counted(len(scans), 'scan')} of {subjects}")
                reasons = scans["reason"].value_counts().drop("", errors="ignore")
                lines += [f"  {count}: {reason}" for reason, count in reasons.items()]
        return [*lines, f"left out: {len(self.left_out):,}"]
