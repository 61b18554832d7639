"""Telling the user's edits from the source's updates in a table with no record, such as 0.1.0's.

A cell that differs from the source counts as the user's, unless the import can be seen to have
written it: an edit that is reverted is lost, while an update that is held back is reported.
"""

import os
import re
from pathlib import Path

from neurocae.cohort.importers.import_record import Entry, Row, differences, edited, image_name
from neurocae.cohort.importers.import_result import Imported, LegacyValues
from neurocae.cohort.parsing.identifiers import session_key

# The import gives every unlabelled and plain MCI scan a reason, and no other scan. Without a
# record, that stored text is the only sign of who wrote a label, so it is matched as written.
_REASONS = {
    None: re.compile(
        r"no (diagnosis|group|CDR|age)|not in the|after enrolment|under \S+ years|dx1 names"
        r"|as the table has it"
    ),
    "MCI": re.compile(
        r"the scan is less than|NC again by|MCI after dementia by|a gap in follow-up|undated, and"
        r"|follow-up ends before|no history of|its sessions have no|another diagnosis follows"
        r"|as the table has it"
    ),
}


def without_copies(rows: list[Row], imported: Imported) -> list[Row]:
    """Keep one of the rows that 0.1.0 gave a visit's images: a T1, not rejected if possible."""
    by_path = {row["path"]: row for row in rows}

    def rank(image: str) -> tuple[bool, bool]:
        return not image_name(by_path[image]).endswith("_T1w"), by_path[image].get(
            "qc"
        ) == "rejected"

    surplus = set()
    for path, legacy in imported.legacy.items():
        listed = [image for image in (path, *map(str, legacy.copies)) if image in by_path]
        surplus.update(sorted(listed, key=rank)[1:])
    return [row for row in rows if row["path"] not in surplus]


def as_chosen(rows: list[Row], imported: Imported) -> list[Row]:
    """Give each row the image that the source now takes for its visit, for matching."""
    chosen = {str(copy): path for path, legacy in imported.legacy.items() for copy in legacy.copies}
    return [row | {"path": chosen.get(row["path"], row["path"])} for row in rows]


def infer_entry(row: Row, source: Row, imported: Imported, *, moved: bool) -> Entry:
    """Split a row into the last import's values and the user's edits. `source` is today's row."""
    legacy = imported.legacy[source["path"]]
    edits = {
        column: cell
        for column, cell in differences(row, source).items()
        if not _is_imported(column, row, source, legacy)
    }
    if "path" in edits:
        path = _present_path(row["path"], Path(source["path"]), imported.root, moved=moved)
        if path in (source["path"], str(legacy.path)):
            del edits["path"]
        else:
            edits["path"] = path
    return Entry(edited(row, {column: source.get(column) for column in edits}), edits)


def _is_imported(column: str, row: Row, source: Row, legacy: LegacyValues) -> bool:
    cell, reason = row.get(column), row.get("reason", "")
    match column:
        case "diagnosis" if cell in _REASONS:
            return bool(_REASONS[cell].match(reason))
        case "diagnosis":
            return cell == legacy.diagnosis and not reason
        case "reason":
            return not reason or any(pattern.match(reason) for pattern in _REASONS.values())
        case "date":
            return cell in (None, legacy.date)
        case "session":  # An ADNI scan goes by its date until its visit is in the tables.
            is_respelt = session_key(cell or "") == session_key(source.get("session", ""))
            return is_respelt or cell in (None, row.get("date"))
    return cell is None


def _present_path(path: str, source: Path, root: Path, *, moved: bool) -> str:
    """Return where the table's image is now, or the source's image if the download has lost it."""
    old = Path(path)
    beside = source.with_name(old.name)
    if moved and os.path.exists(beside):  # noqa: PTH110 (pathlib raises on an overlong name)
        below = beside.parts[len(root.parts) :]
        if old.parts[-len(below) :] == below:
            return str(beside)
    is_lost = not os.path.exists(old)  # noqa: PTH110
    return str(source) if is_lost and (old.name == source.name or root in old.parents) else path
