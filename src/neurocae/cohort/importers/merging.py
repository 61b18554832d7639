"""A three-way merge of the last import, the table as the user has edited it, and the source."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from neurocae.cohort.importers.import_record import (
    Entry,
    Row,
    differences,
    edited,
    image_name,
    is_same_image,
    match,
    rows_of,
)
from neurocae.cohort.importers.import_result import Imported
from neurocae.cohort.importers.inferred_edits import as_chosen, infer_entry, without_copies

BY_HAND = "edited by hand"
"""The reason for an unlabelled or plain MCI scan that the source labels otherwise."""
_IMAGE_COLUMNS = ("qc", "orientation")


@dataclass
class Merge:
    """The merged rows, and what changed."""

    entries: list[Entry] = field(default_factory=list)
    added_rows: list[Row] = field(default_factory=list)
    """The rows that the user has added."""
    new: list[Entry] = field(default_factory=list)
    dropped: list[Row] = field(default_factory=list)
    updated: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    """The rows that take a new value from the source, by column."""
    conflicts: list[tuple[Entry, str]] = field(default_factory=list)
    """Cells that keep the user's value, though the source's is new or may be."""
    is_same_study: bool = False

    @property
    def rows(self) -> list[Row]:
        return [entry.row for entry in self.entries if entry.state == "listed"] + self.added_rows


def merge(imported: Imported, table: list[Row], record: list[Entry] | None) -> Merge:
    """Merge an import into an existing table.

    `record` is None for a table that has none. Its entries are updated with the table's edits.
    """
    result, sources = Merge(), rows_of(imported.cohort)
    order = {source["path"]: index for index, source in enumerate(sources)}
    if record is None:
        rest = without_copies(table, imported)
        kept = {row["path"] for row in rest}
        result.dropped = [row for row in table if row["path"] not in kept]
    else:
        rest = _note_edits(record, table)
        sources = _merge_recorded(result, record, sources)
        result.is_same_study &= len(rest) < len(table)
    sources = _merge_unrecorded(result, rest, sources, imported, were_added=record is not None)

    result.new = [Entry(source) for source in sources]
    _extend_to_new_scans(result, table)
    result.entries += result.new
    result.entries.sort(key=lambda entry: order.get(entry.source["path"], len(order)))
    _propagate_distinct_from(result)
    return result


def _merge_recorded(result: Merge, record: list[Entry], sources: list[Row]) -> list[Row]:
    """Merge the recorded scans, and return the source's other rows."""
    pairs = match([entry.source for entry in record], sources)
    for index, entry in enumerate(record):
        if index in pairs:
            result.is_same_study |= is_same_image(entry.source, sources[pairs[index]])
            _update(result, entry, sources[pairs[index]])
        else:
            _drop_absent(result, entry)
    return _unpaired(sources, pairs)


def _merge_unrecorded(
    result: Merge, rows: list[Row], sources: list[Row], imported: Imported, *, were_added: bool
) -> list[Row]:
    """Merge rows that the user added or that have no record, and return the source's other rows."""
    pairs = match(as_chosen(rows, imported), sources)
    inside = [imported.root in Path(row["path"]).parents for row in rows]
    moved = not were_added and not any(inside)
    for index, row in enumerate(rows):
        if index in pairs:
            source = sources[pairs[index]]
            result.is_same_study |= inside[index] or is_same_image(row, source)
            entry = infer_entry(row, source, imported, moved=moved)
            if were_added and "diagnosis" not in row:  # before the source had a label for it
                entry = Entry(edited(entry.source, {"diagnosis": None}), entry.edits)
                entry.edits.pop("diagnosis", None)
            _update(result, entry, source, is_inferred=True)
        elif were_added or not inside[index] or _exists(row["path"]):
            result.added_rows.append(row)
        else:
            result.dropped.append(row)
    return _unpaired(sources, pairs)


def _unpaired(rows: list[Row], pairs: dict[int, int]) -> list[Row]:
    paired = set(pairs.values())
    return [row for index, row in enumerate(rows) if index not in paired]


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (pathlib raises on an overlong name)


def _note_edits(record: list[Entry], table: list[Row]) -> list[Row]:
    """Copy the table's edits into the record, and return the rows that it does not know."""
    pairs = match([entry.row for entry in record], table)
    for index, entry in enumerate(record):
        if index in pairs:
            edits = differences(table[pairs[index]], entry.source)
            if entry.state != "listed":  # A row that is put back need not be complete.
                edits = {column: cell for column, cell in edits.items() if cell is not None}
            entry.edits, entry.state = edits, "listed"
        elif entry.state == "listed":
            entry.state = "deleted"
    return _unpaired(table, pairs)


def _update(result: Merge, old: Entry, source: Row, *, is_inferred: bool = False) -> None:
    edits = {column: cell for column, cell in old.edits.items() if cell != source.get(column)}
    if "path" in edits:
        edits["path"] = _follow_move(edits["path"], old.source["path"], source["path"])
    elif image_name(old.row) != image_name(source):
        edits = {column: cell for column, cell in edits.items() if column not in _IMAGE_COLUMNS}
    if edits.get("reason") in (None, BY_HAND):
        edits.pop("reason", None)
        if "diagnosis" in edits:
            edits["reason"] = BY_HAND if edits["diagnosis"] in (None, "MCI") else None
    entry = Entry(source, edits, "deleted" if old.state == "deleted" else "listed")
    result.entries.append(entry)
    if entry.state == "deleted":
        return
    changed = differences(source, old.source)
    if image_name(source) == image_name(old.source):
        changed.pop("path", None)
    for column in changed.keys() - edits.keys() - {"reason"}:
        if old.row.get(column) != source.get(column):
            result.updated[column].append(entry.row)
    for column in edits:
        is_disputed = column in changed or (is_inferred and column in source)
        if column != "reason" and (is_disputed or (is_inferred and column == "diagnosis")):
            result.conflicts.append((entry, column))


def _follow_move(path: str, old_source: str, source: str) -> str:
    """Update the path of an image that the user chose, if the download has moved."""
    moved = os.path.normpath(Path(source).parent / os.path.relpath(path, Path(old_source).parent))
    return moved if not _exists(path) and _exists(moved) else path


def _drop_absent(result: Merge, entry: Entry) -> None:
    """Drop a scan that the source no longer has, keeping its edits in case it returns."""
    if entry.state == "listed":
        if "path" in entry.edits and _exists(entry.edits["path"]):
            result.added_rows.append(entry.row)
            return
        result.dropped.append(entry.row)
        entry.state = "absent"
    if entry.edits or entry.state == "deleted":
        result.entries.append(entry)


def _extend_to_new_scans(result: Merge, table: list[Row]) -> None:
    """Apply a subject's corrected ID or sex to their new scans too."""
    still_used = {row["subject"] for row in table}
    ids, sexes = {}, {}
    for entry in result.entries:
        if "subject" in entry.edits and entry.source["subject"] not in still_used:
            ids[entry.source["subject"]] = entry.edits["subject"]
        if entry.edits.get("sex"):
            sexes[entry.row["subject"]] = entry.edits["sex"]
    for entry in result.new:
        subject = ids.get(entry.source["subject"], entry.source["subject"])
        corrected = {"subject": subject, "sex": sexes.get(subject, entry.source.get("sex"))}
        entry.edits = differences(edited(entry.source, corrected), entry.source)


def _propagate_distinct_from(result: Merge) -> None:
    """Copy `distinct_from` to all of a subject's rows, so that it outlives any one scan."""
    others = defaultdict(set)
    for row in [*result.rows, *result.dropped]:
        others[row["subject"]].update(row.get("distinct_from", ()))
    for entry in result.entries:
        declared = others[entry.row["subject"]]
        if entry.state == "listed" and declared != set(entry.row.get("distinct_from", ())):
            entry.edits["distinct_from"] = tuple(sorted(declared))
