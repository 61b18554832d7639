"""Writing an imported cohort over last month's, without losing what the user did to that."""

import shutil
from collections import defaultdict
from itertools import count
from pathlib import Path

import pandas as pd

from neurocae.cohort.importers.findings import Imported
from neurocae.cohort.importers.plain import PLAIN
from neurocae.cohort.table import read_cohort, write_cohort
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import counted

_MEND = "Give --out another name, or move the file away."


def save_import(imported: Imported, out: Path) -> list[str]:
    """Write the cohort to `out`, and return notes on what became of a table that was there."""
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"{out} is not the name of a CSV file. Give --out one, such as cohort.csv.")
    try:
        if out.exists():
            return _replace(imported, out)
        write_cohort(imported.cohort, out)
    except OSError as error:
        raise UserError(f"{out} cannot be written: {error.strerror}.") from error
    return []


def _replace(imported: Imported, out: Path) -> list[str]:
    if any(out.samefile(table) for table in imported.tables):
        raise UserError(f"{out} is a table that is being imported. {_MEND}")
    try:
        previous = read_cohort(out)
    except UserError as error:
        raise UserError(f"{out} exists, and is left as it is. {_MEND}\n{error}") from error
    earlier = _earlier_rows(imported.cohort, previous)
    if earlier.empty:
        raise UserError(f"{out} exists, and lists other scans than these. {_MEND}")

    cohort = imported.cohort.copy()
    # A plain folder's table is the user's own, so what it says is newer than last month's copy.
    from_layout = imported.study != PLAIN
    _keep_verdicts(cohort, earlier, overrule=from_layout)
    if from_layout:
        _keep_merged_ids(cohort, earlier, previous)
    _keep_distinctions(cohort, previous)
    notes = _changes(cohort, earlier, previous)
    names = (out.with_name(f"{out.name}.{number}.bak") for number in count(1))
    backup = next(name for name in names if not name.exists())
    shutil.copy2(out, backup)
    write_cohort(cohort, out)
    if backup.read_bytes() == out.read_bytes():
        backup.unlink()
        return [f"{out} was up to date."]
    return [*notes, f"The previous table is kept as {backup}."]


def _earlier_rows(cohort: pd.DataFrame, previous: pd.DataFrame) -> pd.DataFrame:
    """The previous table's row for each scan that it had, indexed as in `cohort`."""

    def identities(table: pd.DataFrame) -> list[tuple]:
        names = (Path(path).name for path in table["path"])
        return list(zip(table["subject"], table["session"], names, strict=True))

    by_path = dict(zip(previous["path"], previous.index, strict=True))
    by_name = dict(zip(identities(previous), previous.index, strict=True))  # the download has moved
    places = {
        index: by_path.get(path, by_name.get(identity))
        for index, path, identity in zip(
            cohort.index, cohort["path"], identities(cohort), strict=True
        )
    }
    found = {index: place for index, place in places.items() if place is not None}
    return previous.loc[list(found.values())].set_axis(list(found))


def _keep_verdicts(cohort: pd.DataFrame, earlier: pd.DataFrame, *, overrule: bool) -> None:
    for column in ("qc", "orientation"):
        is_open = overrule | (cohort.loc[earlier.index, column] == "")
        edited = earlier.loc[is_open & (earlier[column] != ""), column]
        cohort.loc[edited.index, column] = edited


def _keep_merged_ids(cohort: pd.DataFrame, earlier: pd.DataFrame, previous: pd.DataFrame) -> None:
    """An ID that was changed by hand merges two IDs of one person, their new scans included."""
    imported_ids = cohort.loc[earlier.index, "subject"]
    merged = earlier[earlier["subject"] != imported_ids]
    still_used = set(previous["subject"])
    renamed = zip(imported_ids[merged.index], merged["subject"], strict=True)
    new_ids = {old: new for old, new in renamed if old not in still_used}
    cohort["subject"] = [new_ids.get(subject, subject) for subject in cohort["subject"]]
    cohort.loc[merged.index, ["subject", "session"]] = merged[["subject", "session"]]


def _keep_distinctions(cohort: pd.DataFrame, previous: pd.DataFrame) -> None:
    """These are said of the person, so they outlive the scan in whose row they were written."""
    others = defaultdict(set)
    for table in (previous, cohort):
        for subject, declared in zip(table["subject"], table["distinct_from"], strict=True):
            others[subject].update(declared)
    cohort["distinct_from"] = [tuple(sorted(others[subject])) for subject in cohort["subject"]]


def _changes(cohort: pd.DataFrame, earlier: pd.DataFrame, previous: pd.DataFrame) -> list[str]:
    notes = [
        f"{counted(len(cohort) - len(earlier), 'new scan')}. Edits to qc, orientation "
        "and distinct_from are carried over."
    ]
    relabelled = earlier[earlier["diagnosis"] != cohort.loc[earlier.index, "diagnosis"]]
    dropped = previous[~previous["row"].isin(earlier["row"])]
    for what, rows in (
        ("Another diagnosis than before", relabelled),
        ("No longer listed", dropped),
    ):
        if len(rows):
            notes.append(
                f"{what}: {counted(len(rows), 'scan')}, of {some_of(set(rows['subject']))}."
            )
    return notes
