"""The `--out` folder. A receipt says that a job is finished, and which files are its own."""

import os
import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Protocol

from neurocae.steps.jobs import layout
from neurocae.steps.jobs.job import Job, Outcome
from neurocae.support.errors import UserError
from neurocae.support.files import flush, make_folder, move_into_place, read_json, write_json
from neurocae.support.formats import RUN_FORMAT, require_format
from neurocae.support.hashing import file_digest

WORK = "cache/work"
_RECEIPT_START = b'{\n "format"'


class Mirror(Protocol):
    """A store shared between machines, with files under their names in the run folder."""

    def names(self, prefix: str) -> list[str]: ...
    def intact(self, md5s: Mapping[str, str]) -> set[str]: ...
    def upload(self, root: Path, names: Iterable[str]) -> None: ...
    def download(self, root: Path, names: Iterable[str]) -> None: ...


@dataclass(frozen=True)
class Receipt:
    key: str
    files: dict[str, str]
    """Name in the run folder → hash."""
    seconds: float = 0.0
    scans: int = 0
    outcome: Outcome = field(default_factory=Outcome)


_CUT_SHORT = Receipt("", {})
"""Stands for a truncated receipt: its job has written here, but is to be done again."""


@dataclass(frozen=True)
class RunFolder:
    root: Path
    mirror: Mirror | None = None

    @property
    def mark(self) -> str | None:
        """A random name by which MLflow knows the folder, wherever it is moved."""
        return min((file.name for file in self.root.glob("receipts/folder-*")), default=None)

    def ensure_mark(self) -> str:
        """The mark is the name of an empty file, which no fault can leave half-written."""
        if mark := self.mark:
            return mark
        mark = f"folder-{uuid.uuid4().hex}"
        make_folder(self.root / "receipts")
        (self.root / "receipts" / mark).touch()
        flush(self.root / "receipts")
        return mark

    def need(self, names: Iterable[str]) -> None:
        """Fetch those of the files that only the mirror has."""
        if self.mirror:
            absent = {name for name in names if not (self.root / name).exists()}
            self.mirror.download(self.root, sorted(absent))

    def share(self, names: Iterable[str]) -> None:
        if self.mirror:
            self.mirror.upload(self.root, names)

    def receipt(self, job_name: str) -> Receipt | None:
        path = self.root / receipt_name(job_name)
        if not path.exists():
            return None
        try:
            content = read_json(path)
        except ValueError:
            if _RECEIPT_START.startswith(path.read_bytes()[: len(_RECEIPT_START)]):
                return _CUT_SHORT
            raise in_the_way(path) from None
        if not isinstance(content, dict) or not {"format", "key"} <= content.keys():
            raise in_the_way(path)
        require_format(content, RUN_FORMAT, source=path)
        del content["format"]
        content["outcome"] = Outcome(**content["outcome"])
        return Receipt(**content)

    def finished(self, job: Job) -> Receipt | None:
        """The job's receipt, if it is for this very job and its files are still as written."""
        receipt = self.receipt(job.name)
        if receipt is None or receipt.key != job.key:
            return None
        whole = all(self.holds(name, hashed) for name, hashed in receipt.files.items())
        return receipt if whole else None

    def commit(self, job: Job, staged: Path, receipt: Receipt) -> None:
        """Move a job's files into place, replacing what it wrote before and nothing else."""
        earlier = self.receipt(job.name)
        former = receipt.files if earlier is _CUT_SHORT else earlier.files if earlier else {}
        for name, hashed in receipt.files.items():
            taken = name not in former and os.path.lexists(self.root / name)
            if taken and not self.holds(name, hashed):
                raise in_the_way(self.root / name)
        # A receipt without a key claims the files first, in case we are killed half-way.
        self._write_receipt(job, Receipt("", former | receipt.files))
        for name in receipt.files:
            make_folder((self.root / name).parent)
            move_into_place(staged / name, self.root / name)
        for name in former.keys() - receipt.files.keys():
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):  # Folders go too, for as long as they are empty.
                for folder in Path(name).parents[:-2]:
                    (self.root / folder).rmdir()
        self._write_receipt(job, receipt)

    def reopen(self, job: Job, receipt: Receipt) -> None:
        """Have a finished job done again. Its files remain its own."""
        self._write_receipt(job, Receipt("", receipt.files))

    def absorb(self, job: Job, part_names: Iterable[str]) -> None:
        """Count the time and scans of the jobs that it was split into as this job's own."""
        receipts = [found for name in [job.name, *part_names] if (found := self.receipt(name))]
        seconds, scans = sum(r.seconds for r in receipts), sum(r.scans for r in receipts)
        self._write_receipt(job, replace(receipts[0], seconds=seconds, scans=scans))

    def export(self, job: Job, target: Path) -> None:
        """Copy a finished job's files and receipt, so that another run folder can take them in."""
        receipt = self.receipt(job.name)
        assert receipt is not None
        self.copy([*receipt.files, receipt_name(job.name)], target)

    def copy(self, names: Iterable[str], target: Path) -> None:
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.root / name, target / name)

    def holds(self, name: str, hashed: str) -> bool:
        return (self.root / name).is_file() and file_digest(self.root / name) == hashed

    def _write_receipt(self, job: Job, receipt: Receipt) -> None:
        write_json(self.root / receipt_name(job.name), {"format": RUN_FORMAT, **asdict(receipt)})


def receipt_name(job_name: str) -> str:
    return f"receipts/{job_name}.json"


def in_the_way(path: Path) -> UserError:
    return UserError(
        f"{path} is in the way, and neurocae did not write it. "
        "Move it, or choose another --out folder."
    )


def no_usable_scan(folder: RunFolder) -> UserError:
    return UserError(f"No scan is usable. {folder.root / layout.QC_TABLE} gives the reasons.")
