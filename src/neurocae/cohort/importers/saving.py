"""Saving an imported cohort over an earlier import, keeping the user's edits."""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path

import pandas as pd

from neurocae.cohort.columns import Kind
from neurocae.cohort.importers.further_columns import for_writing
from neurocae.cohort.importers.import_record import Entry, Row, read_record, rows_of, write_record
from neurocae.cohort.importers.import_result import Imported
from neurocae.cohort.importers.merging import Merge, merge
from neurocae.cohort.parsing.sheet import read_sheet
from neurocae.cohort.table import (
    HEADINGS,
    REQUIRED,
    contradictions,
    parse_cohort,
    read_study_cohort,
    require_valid,
    write_cohort,
)
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import counted

_FIX = "Give --out another name, or move the file away."
_EMPTY = {"age": math.nan, "distinct_from": (), "simulated": False}
_CONFLICTS_LISTED = 50


def save_import(imported: Imported, out: Path) -> tuple[Imported, list[str]]:
    """Write the cohort to `out`, merged with the edits to a table that is there.

    Returns the cohort as it was written, and notes on what became of that table.
    """
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UserError(f"{out} is not the name of a CSV file. Give --out one, such as cohort.csv.")
    try:
        if out.exists():
            return _replace(imported, out)
        write_cohort(for_writing(imported.cohort), out)
        write_record(out, [Entry(row) for row in rows_of(imported.cohort)])
    except OSError as error:
        raise UserError(f"{out} cannot be written: {error.strerror}.") from error
    return imported, []


def as_study_cohort(
    imported: Imported, wanted: Mapping[str, Kind], *, any_diagnosis: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """Read an import as `read_study_cohort` would read it once saved, split and all."""
    with tempfile.TemporaryDirectory() as scratch:
        write_cohort(for_writing(imported.cohort), table := Path(scratch, "cohort.csv"))
        try:
            return read_study_cohort(table, wanted, any_diagnosis=any_diagnosis)
        except UserError as error:
            name = f"The table that `neurocae import` makes of {imported.root}"
            raise UserError(str(error).replace(str(table), name)) from error


def _replace(imported: Imported, out: Path) -> tuple[Imported, list[str]]:
    if any(out.samefile(table) for table in imported.tables):
        raise UserError(f"{out} is a table that is being imported. {_FIX}")
    try:
        previous = _read_whole(out)
    except UserError as error:
        raise UserError(f"{out} exists, and is left as it is. {_FIX}\n{error}") from error
    record = read_record(out)
    imported = _spelt_as(previous, imported)
    removed = _removed_columns(record or [], previous)
    merged = merge(imported, rows_of(previous), record)
    if not merged.is_same_study:
        raise UserError(f"{out} exists, and lists other scans than these. {_FIX}")
    for entry in merged.new:
        entry.edits |= dict.fromkeys(removed)
    cohort = _as_cohort(merged.rows, [*HEADINGS, "reason", *previous.columns.drop("row")])
    if problems := [f"  {problem}" for problem, _ in contradictions(cohort)]:
        headline = f"{out} is left as it is, because its edits contradict the source's updates:"
        raise UserError("\n".join([headline, *problems]))

    names = (out.with_name(f"{out.name}.{number}.bak") for number in count(1))
    backup = next(name for name in names if not name.exists())
    shutil.copy2(out, backup)
    write_cohort(for_writing(cohort), out)
    # In this order: after a crash between the two, the table's new values agree with the source.
    write_record(out, merged.entries)
    notes = [*_changes(merged), f"The previous table is kept as {backup}."]
    if backup.read_bytes() == out.read_bytes():
        backup.unlink()
        notes = [f"{out} was up to date.", *_conflicts(merged)]
    listed = set(cohort["path"])
    left_out = [scan for scan in imported.left_out if str(scan.path) not in listed]
    return replace(imported, cohort=cohort, left_out=left_out), notes


def _read_whole(path: Path) -> pd.DataFrame:
    """Read all the columns that the table has, including the user's own."""
    sheet = read_sheet(path, HEADINGS, required=REQUIRED, with_others=True)
    cohort = parse_cohort(sheet, any_diagnosis=True)
    require_valid(cohort, sheet)
    others = {
        f"{name}.1" if name in cohort else name: cells for name, cells in sheet.others.items()
    }
    return pd.concat([cohort[["row", *sheet.columns]], pd.DataFrame(others)], axis=1)


def _spelt_as(table: pd.DataFrame, imported: Imported) -> Imported:
    """Let a column that the user has added as MMSE be the source's mmse."""
    spellings = {name.casefold(): name for name in table}
    names = {name: spellings.get(name.casefold(), name) for name in imported.cohort}
    names = {name: new for name, new in names.items() if name not in {*HEADINGS, "row", "reason"}}
    return replace(imported, cohort=imported.cohort.rename(columns=names))


def _removed_columns(record: list[Entry], table: pd.DataFrame) -> set[str]:
    """Find the columns that the user deleted. Clearing a column's only cell does not count."""
    filled = Counter(name for entry in record if entry.state == "listed" for name in entry.source)
    return {name for name, cells in filled.items() if cells > 1} - {*table, "reason"}


def _as_cohort(rows: list[Row], columns: list[str]) -> pd.DataFrame:
    names = dict.fromkeys([*columns, *(name for row in rows for name in row)])
    cohort = pd.DataFrame(
        {name: [row.get(name, _EMPTY.get(name, "")) for row in rows] for name in names}
    )
    cohort.insert(0, "row", range(2, len(cohort) + 2))
    return cohort


def _changes(merged: Merge) -> list[str]:
    notes = [f"{counted(len(merged.new), 'new scan')}."]
    groups = {f"Another {column} than before": rows for column, rows in merged.updated.items()}
    for what, rows in sorted((groups | {"No longer listed": merged.dropped}).items()):
        if rows:
            subjects = some_of({row["subject"] for row in rows})
            notes.append(f"{what}: {counted(len(rows), 'scan')}, of {subjects}.")
    listed = [entry for entry in merged.entries if entry.state == "listed"]
    cells = Counter(column for entry in listed for column in entry.edits if column != "reason")
    deleted = sum(entry.state == "deleted" for entry in merged.entries)
    kept = [f"{column} in {counted(number, 'row')}" for column, number in cells.items()]
    for number, what in ((len(merged.added_rows), "added row"), (deleted, "deleted row")):
        if number:
            kept.append(counted(number, what))
    if kept:
        notes.append(f"Your edits are kept: {', '.join(kept)}.")
    return notes + _conflicts(merged)


def _conflicts(merged: Merge) -> list[str]:
    notes = []
    for entry, column in merged.conflicts[:_CONFLICTS_LISTED]:
        scan = " ".join(filter(None, (entry.row["subject"], entry.row.get("session"))))
        ours, theirs = (row.get(column, "none") for row in (entry.row, entry.source))
        notes.append(f"  {scan}: {column} {ours} in the table, {theirs} in the source")
    if len(merged.conflicts) > len(notes):
        notes.append(f"  and {len(merged.conflicts) - len(notes)} more")
    headline = "These keep the table's value. Write the source's in where that is the right one:"
    return [headline, *notes] if notes else []
