"""A scan that is to be scored, with what a table or its folder says of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurocae.support.progress import progress


@dataclass(frozen=True)
class ListedScan:
    path: Path
    subject_id: str = ""
    """From a table, or from a path as ADNI, OASIS or BIDS writes it."""
    session: str = ""
    name: str = ""
    """Stands in for a missing `subject_id`, and is never taken for an ID: any file may be 1.nii."""
    orientation: str = ""
    rejection: str = ""
    """Why the scan is not even to be read."""
    accepted: bool = False
    """Whether the table overrules quality control."""
    distinct_from: tuple[str, ...] = ()
    age: float | None = None

    def columns(self) -> dict[str, object]:
        """Those by which a table of results names it."""
        subject = printable(self.subject_id or self.name)
        return {"path": printable(str(self.path)), "subject": subject, "session": self.session}


def printable(name: str) -> str:
    """A file's name may not be UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def with_progress(scans: Sequence[ListedScan]) -> Iterator[ListedScan]:
    with progress("predict", total=len(scans)) as advance:
        for scan in scans:
            yield scan
            advance(1)
