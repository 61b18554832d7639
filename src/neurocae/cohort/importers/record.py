"""The import record: what the source said last time, by which the user's edits are known."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from neurocae.cohort.importers.rows import Row, edited
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.formats import require_format

RECORD_FORMAT = 1


@dataclass
class Entry:
    """One scan of the source. An `absent` one has left it, and its edits wait for its return."""

    source: Row
    edits: Row = field(default_factory=dict)
    state: Literal["listed", "deleted", "absent"] = "listed"

    @property
    def row(self) -> Row:
        return edited(self.source, self.edits)


def record_of(table: Path) -> Path:
    return table.with_name(f"{table.name}.import.json")


def write_record(table: Path, entries: Sequence[Entry]) -> None:
    """Paths are relative, as in the table, so that the study can move."""
    folder = table.parent.resolve()

    def stored(row: Row) -> Row:
        return _with_path(row, lambda path: Path(os.path.relpath(path, folder)).as_posix())

    scans = [
        {"source": stored(entry.source), "edits": stored(entry.edits), "state": entry.state}
        for entry in entries
    ]
    write_json(record_of(table), {"format": RECORD_FORMAT, "scans": scans})


def read_record(table: Path) -> list[Entry] | None:
    """None for a table that has no record."""
    path, folder = record_of(table), table.parent.resolve()
    if not path.exists():
        return None

    def restored(row: Row) -> Row:
        cells = {name: tuple(cell) if type(cell) is list else cell for name, cell in row.items()}
        return _with_path(cells, lambda scan: os.path.normpath(folder / scan))

    try:
        content = read_json(path)
        require_format(content, RECORD_FORMAT, source=path)
        entries = [
            Entry(restored(scan["source"]), restored(scan["edits"]), scan["state"])
            for scan in content["scans"]
        ]
        if not all(entry.source.keys() >= {"subject", "path"} for entry in entries):
            raise ValueError("a scan has no subject or path")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Restore it, or delete it.") from error
    return entries


def _with_path(row: Row, convert: Callable[[str], str]) -> Row:
    return row | {"path": convert(row["path"])} if "path" in row else row
