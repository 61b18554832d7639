"""The importer for any other folder, and the user's own tables for layouts that bring none.

The table gives the scans' paths, or the IDs that their names start with.
"""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download, columns_or_none
from neurocae.cohort.importers.further_columns import further_cells
from neurocae.cohort.importers.import_record import record_path
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.session_tables import has_diagnoses, lists_people
from neurocae.cohort.importers.sessions import label_sessions
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing.identifiers import canonical_id, session_key, subject_key
from neurocae.cohort.parsing.sheet import read_sheet
from neurocae.cohort.table import HEADINGS, parse_cohort, require_valid
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import counted

PLAIN = "a plain folder"

_BREAK = re.compile(r"[\W_]")


def import_plain(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    table = _the_table(download, paths)
    sheet = read_sheet(table, HEADINGS, required=["subject"], with_others=True)
    cohort = parse_cohort(sheet, any_diagnosis=True)
    cohort["subject"] = cohort["subject"].map(canonical_id)
    require_valid(cohort, sheet)
    cohort["further"] = further_cells(sheet, cohort["diagnosis"])
    listed = [
        Scan(**row | {"path": Path(row["path"])}, reason=_reason(row["diagnosis"]))
        for row in cohort.drop(columns="row").to_dict("records")
    ]
    draft = ImportDraft(PLAIN, tables=[table])
    if "path" in sheet.columns:
        _take_by_path(download, listed, draft)
    else:
        _take_by_name(download, listed, draft)
    return draft


def _reason(diagnosis: str) -> str:
    return "as the table has it" if diagnosis in ("", "MCI") else ""


def _the_table(download: Download, paths: Sequence[Path]) -> Path:
    tables = list(paths) or [
        table
        for table in download.tables
        if table.parent == download.root
        and (table.stem == "cohort" or "subject" in columns_or_none(table, HEADINGS))
    ]
    if not paths:
        tables = [one for one in tables if one.stem == "cohort" or has_diagnoses(one)] or tables
        tables = [table for table in tables if not record_path(table).exists()] or tables
        tables = [table for table in tables if table.stem == "cohort"] or tables
    if not tables:
        raise UserError(
            f"{download.root} is not laid out as ADNI, OASIS or BIDS, and holds no table of "
            "subjects. Write a CSV with the columns subject and diagnosis (if there are any), and "
            "path unless each scan's file or folder name starts with the subject's ID, and name "
            "it with --table."
        )
    if len(tables) > 1:
        raise UserError(
            f"{download.root} is a plain folder, which takes one table, not "
            f"{some_of(table.name for table in tables)}. Name one with --table."
        )
    return tables[0]


def _take_by_path(download: Download, listed: list[Scan], draft: ImportDraft) -> None:
    named = set()
    for scan in listed:
        # The table may lie elsewhere, and give paths within the folder.
        written = os.path.relpath(scan.path, draft.tables[0].parent.resolve())
        if found := next(filter(os.path.exists, [scan.path, download.root / written]), None):
            scan.path = found
            draft.scans.append(scan)
            named.add(_image_name(scan.path))
        else:
            draft.leave_out(scan.path, "in the table, but there is no such file")
    for path in download.images:
        if named.isdisjoint(map(_image_name, [path, *path.parents])):
            draft.leave_out(path, "not in the table")


def _image_name(path: Path) -> str:
    """Return a name that is the same for both files of a .hdr and .img pair."""
    return re.sub(r"(?i)\.(hdr|img)(\.gz)?$", "", os.path.normpath(path))


def _take_by_name(download: Download, listed: list[Scan], draft: ImportDraft) -> None:
    people = defaultdict(list)
    for scan in listed:
        people[subject_key(scan.subject)].append(scan)
    names = {
        path: download.source_paths.get(path, path).relative_to(download.root).parts
        for path in download.images
    }
    owners = {path: [_owner(part, people) for part in parts] for path, parts in names.items()}
    # IDs are looked for at one depth only, so that 099/1.nii cannot pass for subject 1's scan.
    depth = max(
        range(max(map(len, names.values()), default=0) or 1),
        key=lambda at: len({found[at] for found in owners.values() if any(found[at : at + 1])}),
    )
    images = defaultdict(list)
    for path, found in owners.items():
        if any(found[depth : depth + 1]):
            images[found[depth]].append(path)
        else:
            draft.leave_out(path, "its name starts with no ID of the table")
    for subject, paths in images.items():
        rows = people[subject]
        for path in paths:
            sessions = {session_key(word) for part in names[path] for word in _runs(part)}
            fitting = [row for row in rows if row.session and session_key(row.session) in sessions]
            if len(rows) == 1 and (len(paths) == 1 or not rows[0].session):
                fitting = rows
            if len(fitting) == 1:
                draft.scans.append(replace(fitting[0], path=path))
            else:
                draft.leave_out(path, "its name does not tell which row it is: add a path column")
    if unseen := [people[subject][0].subject for subject in people.keys() - images.keys()]:
        draft.notes.append(
            f"No scan was found for {counted(len(unseen), 'subject')}: {some_of(unseen)}."
        )


def _owner(name: str, people: dict[str, list[Scan]]) -> str:
    """Find the longest ID that `name` starts with, up to a break between words."""
    name = IMAGE_SUFFIX.sub("", name)
    ends = [len(name), *reversed([found.start() for found in _BREAK.finditer(name)])]
    return next((key for end in ends if (key := subject_key(name[:end])) in people), "")


def _runs(name: str) -> list[str]:
    """List each run of up to three words in a name, as a session may be 2021-03-04 or visit_2."""
    words = list(re.finditer(r"[^\W_]+", name))
    return [
        name[first.start() : last.end()]
        for at, first in enumerate(words)
        for last in words[at : at + 3]
    ]


_COHORT_TABLE_COLUMNS = {"qc", "orientation", "distinct_from", "simulated"}


def user_tables(download: Download, *, labelled: bool = True) -> list[Path]:
    """List the top folder's tables of people, with diagnoses unless `labelled` is false.

    One with paths may be an import by 0.1.0.
    """
    tables = [
        table
        for table in download.tables
        if table.parent == download.root
        and (has_diagnoses if labelled else lists_people)(table)
        and not record_path(table).exists()
    ]
    return [table for table in tables if "path" not in columns_or_none(table, HEADINGS)] or tables


def label_by_user_tables(draft: ImportDraft, download: Download, rules: LabelRules) -> ImportDraft:
    """Label the scans that were chosen. A cohort table is taken as it is written."""
    columns = set().union(*(columns_or_none(table, HEADINGS) for table in draft.tables))
    if "path" in columns:
        return import_plain(download, draft.tables, rules)
    if columns.isdisjoint(_COHORT_TABLE_COLUMNS) or len(draft.tables) > 1:
        label_sessions(draft, rules)
        return draft
    return label_by_name(draft, download, rules)


def label_by_name(draft: ImportDraft, download: Download, rules: LabelRules) -> ImportDraft:
    """Give the chosen scans the rows of the one table whose IDs their names start with."""
    legacy = {scan.path: scan.legacy for scan in draft.scans}
    plain = import_plain(replace(download, images=list(legacy)), draft.tables, rules)
    scans = [replace(scan, legacy=legacy[scan.path]) for scan in plain.scans]
    left_out = draft.left_out + plain.left_out
    return replace(
        plain, study=draft.study, scans=scans, left_out=left_out, notes=draft.notes + plain.notes
    )
