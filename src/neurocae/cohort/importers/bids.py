"""The BIDS importer: one T1w for each session, labelled from participants and sessions files."""

import re
from collections.abc import Sequence
from pathlib import Path

from neurocae.cohort.importers.best_t1 import by_visit, take_best, why_not_t1
from neurocae.cohort.importers.download import Download
from neurocae.cohort.importers.import_result import ImportDraft, Scan
from neurocae.cohort.importers.session_tables import has_diagnoses
from neurocae.cohort.importers.sessions import label_sessions
from neurocae.cohort.label_rules import LabelRules
from neurocae.cohort.parsing.identifiers import canonical_id, natural_key
from neurocae.cohort.parsing.sheet import trimmed
from neurocae.cohort.parsing.values import optional_text
from neurocae.support.errors import UserError, some_of

_IMAGE = re.compile(
    r"(?P<root>.*)/(?P<subject>sub-[^/]+)/(?:ses-(?P<session>[^/]+)/)?(?P<kind>[a-z]+)/[^/]+"
)
_DERIVED = re.compile(r"_(space|desc)-")
_NOT_RAW = {"derivatives", "sourcedata"}


def recognises(download: Download) -> bool:
    return bool(_roots(download))


def is_labelled(download: Download) -> bool:
    """Whether the dataset's own tables have diagnoses."""
    return any(map(has_diagnoses, own_tables(download, _roots(download)[0])))


def import_bids(download: Download, paths: Sequence[Path], rules: LabelRules) -> ImportDraft:
    root, *others = _roots(download)
    if others:  # sub-01 of one dataset is not sub-01 of the other
        raise UserError(
            f"{download.root} holds several BIDS datasets: {some_of(map(str, [root, *others]))}. "
            "Import one of them at a time."
        )
    draft = ImportDraft("BIDS", tables=list(paths) or own_tables(download, root))
    scans = []
    for path in download.images:
        found = _IMAGE.fullmatch(path.as_posix())
        if not found or Path(found["root"]) != root:
            draft.leave_out(path, "not among the dataset's raw images, in sub-*/[ses-*/]anat")
        elif reason := why_not_t1(path) if found["kind"] == "anat" else "not a T1w image":
            draft.leave_out(path, reason)
        else:
            scans.append(named_scan(found["subject"], found["session"] or "", path))
    for visit in by_visit(scans):
        take_best(visit, draft).legacy.path = min(visit, key=_legacy_rank).path
    label_sessions(draft, rules)
    return draft


def named_scan(subject: str, session: str, path: Path) -> Scan:
    """Make the scan of a `sub-*` name and a session's label."""
    session = trimmed(session)
    if session != optional_text(session):  # A table's NA is no session.
        session = f"ses-{session}"
    return Scan(subject=canonical_id(trimmed(subject)), session=session, path=path)


def is_raw_t1(path: Path, download: Download) -> bool:
    """Whether the image is a T1 of a dataset's own, and not one that a tool has derived."""
    found = _IMAGE.fullmatch(path.as_posix())
    is_derived = _DERIVED.search(path.name) or not path.name.startswith("sub-")
    is_t1 = bool(found) and not is_derived and not why_not_t1(path)
    return is_t1 and not _NOT_RAW & set(path.relative_to(download.root).parts)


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


def own_tables(download: Download, root: Path) -> list[Path]:
    """List the dataset's participants and sessions files."""
    return [
        table
        for table in download.tables
        if (table.parent == root and table.stem.lower() == "participants")
        or table == root / table.parent.name / f"{table.parent.name}_sessions.tsv"
    ]


def _legacy_rank(scan: Scan) -> tuple:
    """Rank as 0.1.0 did: a T1w without contrast agent, and then the first by name."""
    name = scan.path.name
    return "_UNIT1." in name, "_ce-" in name, natural_key(name), scan.path
