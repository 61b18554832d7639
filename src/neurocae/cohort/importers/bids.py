"""A BIDS dataset: one T1w for each session, labelled from its participants and sessions files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers.download import Download
from neurocae.cohort.importers.findings import Findings, Scan
from neurocae.cohort.importers.sessions import label_sessions
from neurocae.cohort.label_rules import Rules
from neurocae.cohort.tables.names import natural_key, person, session_key
from neurocae.cohort.tables.sheet import trimmed
from neurocae.cohort.tables.values import optional_text
from neurocae.support.errors import UserError, some_of

_IMAGE = re.compile(
    r"(?P<root>.*)/(?P<subject>sub-[^/]+)/(?:ses-(?P<session>[^/]+)/)?(?P<kind>[a-z]+)/[^/]+"
)
_T1W = re.compile(r"(?i).*_T1w\.nii(\.gz)?")
_NOT_RAW = {"derivatives", "sourcedata"}


def recognises(download: Download) -> bool:
    return bool(_roots(download))


def import_bids(download: Download, paths: Sequence[Path], rules: Rules) -> Findings:
    root, *others = _roots(download)
    if others:  # sub-01 of one dataset is not sub-01 of the other
        raise UserError(
            f"{download.root} holds several BIDS datasets: {some_of(map(str, [root, *others]))}. "
            "Import one of them at a time."
        )
    findings = Findings("BIDS", tables=list(paths) or _own_tables(download, root))
    if not findings.tables:
        raise UserError(
            f"{root} is a BIDS dataset with no participants.tsv or sub-*_sessions.tsv. "
            "Name a table of participant_id and diagnosis with --table."
        )
    sessions = defaultdict(list)
    for path in download.images:
        found = _IMAGE.fullmatch(path.as_posix())
        if not found or Path(found["root"]) != root:
            findings.leave_out(path, "not among the dataset's raw images, in sub-*/[ses-*/]anat")
        elif found["kind"] != "anat" or not _T1W.fullmatch(path.name):
            findings.leave_out(path, "not a T1w image")
        elif re.search("_part-(phase|real|imag)_", path.name):
            findings.leave_out(path, "not a magnitude image")
        else:
            session = trimmed(found["session"] or "")
            if session != optional_text(session):  # A table's NA is no session.
                session = f"ses-{session}"
            scan = Scan(subject=person(trimmed(found["subject"])), session=session, path=path)
            sessions[scan.subject, session_key(scan.session)].append(scan)
    for scans in sessions.values():
        best, *repeats = sorted(scans, key=_rank)
        findings.scans.append(best)
        for repeat in repeats:
            findings.leave_out(repeat.path, f"this visit has another T1: {best.path.name}")
    label_sessions(findings, rules)
    return findings


def _roots(download: Download) -> list[Path]:
    roots = {
        Path(found["root"])
        for path in download.images
        if (found := _IMAGE.fullmatch(path.as_posix())) and found["kind"] == "anat"
    }
    inside = [root for root in roots if root.is_relative_to(download.root)]
    return sorted(
        root for root in inside if not _NOT_RAW & set(root.relative_to(download.root).parts)
    )


def _own_tables(download: Download, root: Path) -> list[Path]:
    return [
        table
        for table in download.tables
        if (table.parent == root and table.stem.lower() == "participants")
        or table == root / table.parent.name / f"{table.parent.name}_sessions.tsv"
    ]


def _rank(scan: Scan) -> tuple:
    """Without contrast agent first, then by name, which puts run-1 before run-2."""
    return "_ce-" in scan.path.name, natural_key(scan.path.name), scan.path
