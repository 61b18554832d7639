"""A scan to be scored, with what a table or its folder says of it.

Apart from the code that lists scans, so that a served model imports no study importer.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neurocae.support.progress import progress


@dataclass(frozen=True)
class ListedScan:
    """A scan's path, with its subject, session and the table's instructions for it."""

    path: Path
    subject_id: str = ""
    """From a table, or from a path as ADNI, OASIS or BIDS writes it."""
    session: str = ""
    name: str = ""
    """Stands in for a missing `subject_id`, and is never taken for an ID: any file may be 1.nii."""
    orientation: str = ""
    rejection: str = ""
    """The reason for rejecting the scan without reading it."""
    accepted: bool = False
    """Whether the table overrules quality control."""
    distinct_from: tuple[str, ...] = ()
    age: float | None = None
    cells: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What its table says in the columns that a model may need, by `column_key`."""
    values: Mapping[str, float | str] = field(default_factory=dict, hash=False)
    """The covariates and confounds that it is scored with, by `column_key`."""

    def columns(self) -> dict[str, object]:
        """Return the `path`, `subject` and `session` cells of its row in a results table."""
        subject = printable(self.subject_id or self.name)
        return {"path": printable(str(self.path)), "subject": subject, "session": self.session}


def printable(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def with_progress(scans: Sequence[ListedScan], title: str = "predict") -> Iterator[ListedScan]:
    """Iterate over the scans with a progress bar."""
    with progress(title, total=len(scans)) as advance:
        for scan in scans:
            yield scan
            advance(1)
