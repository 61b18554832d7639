"""The import record, which keeps the last import's rows so that user edits can be detected."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from neurocae.cohort.importers.download import IMAGE_SUFFIX
from neurocae.cohort.parsing.identifiers import session_key, subject_key
from neurocae.support.errors import UserError
from neurocae.support.files import read_json, write_json
from neurocae.support.format_versions import require_format

type Row = dict[str, Any]
"""Cells by column, with an absolute path. An empty cell has no entry, or is None in an edit."""

_COMPARED = ("subject", "session", "date", "age", "sex", "site", "diagnosis")


def rows_of(cohort: pd.DataFrame) -> list[Row]:
    """Convert a cohort to rows, without their empty cells."""
    return [
        {column: cell for column, cell in row.items() if not _is_empty(cell)}
        for row in cohort.drop(columns="row").to_dict("records")
    ]


def _is_empty(cell: Any) -> bool:
    return math.isnan(cell) if isinstance(cell, float) else not cell


def differences(row: Row, base: Row) -> Row:
    """Return the edits that turn `base` into `row`."""
    return {column: row.get(column) for column in base | row if row.get(column) != base.get(column)}


def edited(row: Row, edits: Row) -> Row:
    return {column: cell for column, cell in (row | edits).items() if cell is not None}


def image_name(row: Row) -> str:
    """Return the image's name without folder or suffix, which survives a move or compression."""
    return IMAGE_SUFFIX.sub("", Path(row["path"]).name)


def is_same_image(one: Row, other: Row) -> bool:
    same_person = subject_key(one["subject"]) == subject_key(other["subject"])
    return one["path"] == other["path"] or (same_person and image_name(one) == image_name(other))


def match(old: Sequence[Row], new: Sequence[Row]) -> dict[int, int]:
    """Pair the indices of rows that share an image or a visit, the most similar first."""
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for keys in (_exact_keys, _loose_keys):
        indices = defaultdict(list)
        for index, row in enumerate(new):
            for key in keys(row) if index not in taken else ():
                indices[key].append(index)
        candidates = {
            (-_similarity(row, new[other]), index, other)
            for index, row in enumerate(old)
            if index not in pairs
            for key in keys(row)
            for other in indices[key]
        }
        for _, index, other in sorted(candidates):
            if index not in pairs and other not in taken:
                pairs[index] = other
                taken.add(other)
    return pairs


def _exact_keys(row: Row) -> Iterator[tuple]:
    yield row["path"], row["subject"], row.get("session")


def _loose_keys(row: Row) -> Iterator[tuple]:
    subject = subject_key(row["subject"])
    yield ("path", row["path"])
    if "date" in row:
        yield "date", subject, row["date"]
    if "session" in row or "date" not in row:
        yield "session", subject, session_key(row.get("session", ""))


def _similarity(one: Row, other: Row) -> float:
    cells = sum(one.get(column) == other.get(column) for column in _COMPARED)
    return cells + (one["path"] == other["path"]) + (image_name(one) == image_name(other)) / 2


RECORD_FORMAT = 1


@dataclass
class Entry:
    """One scan of the source, with the user's edits. They are kept while it is `absent`."""

    source: Row
    edits: Row = field(default_factory=dict)
    state: Literal["listed", "deleted", "absent"] = "listed"

    @property
    def row(self) -> Row:
        return edited(self.source, self.edits)


def record_path(table: Path) -> Path:
    """Return the path of a table's import record."""
    return table.with_name(f"{table.name}.import.json")


def write_record(table: Path, entries: Sequence[Entry]) -> None:
    """Write the record with relative paths, as in the table, so that the study can move."""
    folder = table.parent.resolve()

    def stored(row: Row) -> Row:
        return _with_path(row, lambda path: Path(os.path.relpath(path, folder)).as_posix())

    scans = [
        {"source": stored(entry.source), "edits": stored(entry.edits), "state": entry.state}
        for entry in entries
    ]
    write_json(record_path(table), {"format": RECORD_FORMAT, "scans": scans})


def read_record(table: Path) -> list[Entry] | None:
    """Read a table's record, or return None if it has none."""
    path, folder = record_path(table), table.parent.resolve()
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
