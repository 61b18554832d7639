"""The results of an import: the scans, the files left out, and notes for the user."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from neurocae.cohort.parsing.sheet import NOT_TEXT
from neurocae.cohort.parsing.values import DIAGNOSES
from neurocae.support.plurals import counted


@dataclass
class LegacyValues:
    """The values that 0.1.0 gave a scan. In a table that it wrote, they are not user edits."""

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
    further: dict[str, str] = field(default_factory=dict)
    """The cells of the tables' other columns, by heading."""
    legacy: LegacyValues = field(default_factory=LegacyValues)


class LeftOut(NamedTuple):
    """A file that is not imported, with the reason."""

    path: Path
    reason: str

    def __str__(self) -> str:
        path = str(self.path)
        return f"{repr(path) if NOT_TEXT.search(path) else path}: {self.reason}"


@dataclass
class ImportDraft:
    """The scans, left-out files and notes that an importer has gathered so far."""

    study: str
    scans: list[Scan] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)

    def leave_out(self, path: Path, reason: str) -> None:
        self.left_out.append(LeftOut(path, reason))


@dataclass(frozen=True)
class Imported:
    """A finished import."""

    study: str
    cohort: pd.DataFrame
    """The columns of `read_cohort`, a `reason` for plain MCI or no label, and further ones."""
    left_out: list[LeftOut]
    notes: list[str]
    tables: list[Path]
    """The tables that were read."""
    root: Path
    legacy: dict[str, LegacyValues]
    """The values that 0.1.0 gave each scan, by path."""

    def summary(self) -> list[str]:
        """Return lines for the user. Counts come last, as left-out scans may fill many screens."""
        lines = [f"Left out {scan}" for scan in self.left_out] + self.notes
        others = sorted(set(self.cohort["diagnosis"]) - {*DIAGNOSES, ""})
        for diagnosis in (*DIAGNOSES, *others, ""):
            scans = self.cohort[self.cohort["diagnosis"] == diagnosis]
            if len(scans):
                subjects = counted(scans["subject"].nunique(), "subject")
                name = diagnosis or "unlabelled"
                lines.append(f"{name}: {counted(len(scans), 'scan')} of {subjects}")
                reasons = scans["reason"].value_counts().drop("", errors="ignore")
                lines += [f"  {count}: {reason}" for reason, count in reasons.items()]
        return [*lines, f"left out: {len(self.left_out):,}"]
