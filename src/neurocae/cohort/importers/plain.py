"""Any other folder of scans, with a table that gives their paths or the IDs in their names."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from neurocae.cohort.importers.download import IMAGE_SUFFIX, Download, columns_or_none
from neurocae.cohort.importers.findings import Findings, Scan
from neurocae.cohort.importers.record import record_of
from neurocae.cohort.label_rules import Rules
from neurocae.cohort.table import HEADINGS, parse_cohort, require_sound
from neurocae.cohort.tables.names import person, person_key, session_key
from neurocae.cohort.tables.sheet import read_sheet
from neurocae.support.errors import UserError, some_of
from neurocae.support.plurals import counted

PLAIN = "a plain folder"

_LABELS = ("subject", "diagnosis")
_BREAK = re.compile(r"[\W_]")


def import_plain(download: Download, paths: Sequence[Path], rules: Rules) -> Findings:
    table = _the_table(download, paths)
    sheet = read_sheet(table, HEADINGS, required=_LABELS)
    cohort = parse_cohort(sheet)
    cohort["subject"] = cohort["subject"].map(person)
    require_sound(cohort, sheet)
    listed = [
        Scan(**row | {"path": Path(row["path"])}, reason=_reason(row["diagnosis"]))
        for row in cohort.drop(columns="row").to_dict("records")
    ]
    findings = Findings(PLAIN, tables=[table])
    if "path" in sheet.columns:
        _take_by_path(download, listed, findings)
    else:
        _take_by_name(download, listed, findings)
    return findings


def _reason(diagnosis: str) -> str:
    return "as the table has it" if diagnosis in ("", "MCI") else ""


def _the_table(download: Download, paths: Sequence[Path]) -> Path:
    tables = list(paths) or [
        table
        for table in download.tables
        if table.parent == download.root
        and (table.stem == "cohort" or columns_or_none(table, HEADINGS).issuperset(_LABELS))
    ]
    if not paths:
        tables = [table for table in tables if not record_of(table).exists()] or tables
        tables = [table for table in tables if table.stem == "cohort"] or tables
    if not tables:
        raise UserError(
            f"{download.root} is not laid out as ADNI, OASIS or BIDS, and holds no table of "
            "diagnoses. Write a CSV with the columns subject and diagnosis, and path unless each "
            "scan's file or folder name starts with the subject's ID, and name it with --table."
        )
    if len(tables) > 1:
        raise UserError(
            f"{download.root} is a plain folder, which takes one table, not "
            f"{some_of(table.name for table in tables)}. Name one with --table."
        )
    return tables[0]


def _take_by_path(download: Download, listed: list[Scan], findings: Findings) -> None:
    named = set()
    for scan in listed:
        # The table may lie elsewhere, and give paths within the folder.
        written = os.path.relpath(scan.path, findings.tables[0].parent.resolve())
        if found := next(filter(os.path.exists, [scan.path, download.root / written]), None):
            scan.path = found
            findings.scans.append(scan)
            named.add(_image_name(scan.path))
        else:
            findings.leave_out(scan.path, "in the table, but there is no such file")
    for path in download.images:
        if named.isdisjoint(map(_image_name, [path, *path.parents])):
            findings.leave_out(path, "not in the table")


def _image_name(path: Path) -> str:
    """The same for both files of a .hdr and .img pair."""
    return re.sub(r"(?i)\.(hdr|img)(\.gz)?$", "", os.path.normpath(path))


def _take_by_name(download: Download, listed: list[Scan], findings: Findings) -> None:
    people = defaultdict(list)
    for scan in listed:
        people[person_key(scan.subject)].append(scan)
    names = {path: path.relative_to(download.root).parts for path in download.images}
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
            findings.leave_out(path, "its name starts with no ID of the table")
    for subject, paths in images.items():
        rows = people[subject]
        for path in paths:
            sessions = {session_key(word) for part in names[path] for word in _runs(part)}
            fitting = [row for row in rows if row.session and session_key(row.session) in sessions]
            if len(rows) == 1 and (len(paths) == 1 or not rows[0].session):
                fitting = rows
            if len(fitting) == 1:
                findings.scans.append(replace(fitting[0], path=path))
            else:
                findings.leave_out(
                    path, "its name does not tell which row it is: add a path column"
                )
    if unseen := [people[subject][0].subject for subject in people.keys() - images.keys()]:
        findings.notes.append(
            f"No scan was found for {counted(len(unseen), 'subject')}: {some_of(unseen)}."
        )


def _owner(name: str, people: dict[str, list[Scan]]) -> str:
    """The longest ID that `name` starts with, up to a break between words."""
    name = IMAGE_SUFFIX.sub("", name)
    ends = [len(name), *reversed([found.start() for found in _BREAK.finditer(name)])]
    return next((key for end in ends if (key := person_key(name[:end])) in people), "")


def _runs(name: str) -> list[str]:
    """Each run of up to three words in a name, as a session may be 2021-03-04 or visit_2."""
    words = list(re.finditer(r"[^\W_]+", name))
    return [
        name[first.start() : last.end()]
        for at, first in enumerate(words)
        for last in words[at : at + 3]
    ]
