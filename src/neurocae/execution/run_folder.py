"""The `--out` folder. A job's manifest says that it is finished, and which files are its own."""

import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from neurocae.execution import layout
from neurocae.execution.job import Job, Outcome
from neurocae.storage.synced_folder import SyncedFolder
from neurocae.support.errors import UserError
from neurocae.support.files import flush, make_folder, move_into_place, read_json, write_json
from neurocae.support.format_versions import RUN_FORMAT, require_format
from neurocae.support.hashing import file_digest

WORK = "cache/work"
_MANIFEST_START = b'{\n "format"'


@dataclass(frozen=True)
class JobManifest:
    """The record of a finished job, stored under `receipts/`."""

    key: str
    files: dict[str, str]
    """Name in the run folder → hash."""
    seconds: float = 0.0
    scans: int = 0
    outcome: Outcome = field(default_factory=Outcome)


_TRUNCATED = JobManifest("", {})
"""Represents a truncated manifest: its job has written here, but is to be done again."""


@dataclass(frozen=True)
class RunFolder(SyncedFolder):
    """Moves a job's files into place, and knows which jobs are finished."""

    @property
    def folder_id(self) -> str | None:
        """A random name by which MLflow knows the folder, wherever it is moved."""
        return min((file.name for file in self.root.glob("receipts/folder-*")), default=None)

    def ensure_id(self) -> str:
        """The ID is the name of an empty file, which no fault can leave half-written."""
        if name := self.folder_id:
            return name
        name = f"folder-{uuid.uuid4().hex}"
        make_folder(self.root / "receipts")
        (self.root / "receipts" / name).touch()
        flush(self.root / "receipts")
        return name

    def manifest(self, job_name: str) -> JobManifest | None:
        path = self.root / manifest_name(job_name)
        if not path.exists():
            return None
        try:
            content = read_json(path)
        except ValueError:
            if _MANIFEST_START.startswith(path.read_bytes()[: len(_MANIFEST_START)]):
                return _TRUNCATED
            raise in_the_way(path) from None
        if not isinstance(content, dict) or not {"format", "key"} <= content.keys():
            raise in_the_way(path)
        require_format(content, RUN_FORMAT, source=path)
        del content["format"]
        content["outcome"] = Outcome(**content["outcome"])
        return JobManifest(**content)

    def finished(self, job: Job) -> JobManifest | None:
        """The job's manifest, if it is for this very job and its files are still as written."""
        manifest = self.manifest(job.name)
        if manifest is None or manifest.key != job.key:
            return None
        whole = all(self.holds(name, hashed) for name, hashed in manifest.files.items())
        return manifest if whole else None

    def commit(self, job: Job, staged: Path, manifest: JobManifest) -> None:
        """Move a job's files into place, replacing what it wrote before and nothing else."""
        earlier = self.manifest(job.name)
        former = manifest.files if earlier is _TRUNCATED else earlier.files if earlier else {}
        for name, hashed in manifest.files.items():
            taken = name not in former and os.path.lexists(self.root / name)
            if taken and not self.holds(name, hashed):
                raise in_the_way(self.root / name)
        # A manifest without a key claims the files first, in case we are killed half-way.
        self._write_manifest(job, JobManifest("", former | manifest.files))
        for name in manifest.files:
            make_folder((self.root / name).parent)
            move_into_place(staged / name, self.root / name)
        for name in former.keys() - manifest.files.keys():
            (self.root / name).unlink(missing_ok=True)
            with suppress(OSError):  # Folders go too, for as long as they are empty.
                for folder in Path(name).parents[:-2]:
                    (self.root / folder).rmdir()
        self._write_manifest(job, manifest)

    def reopen(self, job: Job, manifest: JobManifest) -> None:
        """Have a finished job done again. Its files remain its own."""
        self._write_manifest(job, JobManifest("", manifest.files))

    def add_shards(self, job: Job, shard_names: Iterable[str]) -> None:
        """Add the time and scans of a job's shards to its own manifest."""
        manifests = [found for name in [job.name, *shard_names] if (found := self.manifest(name))]
        seconds, scans = sum(r.seconds for r in manifests), sum(r.scans for r in manifests)
        self._write_manifest(job, replace(manifests[0], seconds=seconds, scans=scans))

    def export(self, job: Job, target: Path) -> None:
        """Copy a finished job's files and manifest, so that another run folder can take them in."""
        manifest = self.manifest(job.name)
        assert manifest is not None
        self.copy([*manifest.files, manifest_name(job.name)], target)

    def copy(self, names: Iterable[str], target: Path) -> None:
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.root / name, target / name)

    def holds(self, name: str, hashed: str) -> bool:
        return (self.root / name).is_file() and file_digest(self.root / name) == hashed

    def _write_manifest(self, job: Job, manifest: JobManifest) -> None:
        write_json(self.root / manifest_name(job.name), {"format": RUN_FORMAT, **asdict(manifest)})


def manifest_name(job_name: str) -> str:
    return f"receipts/{job_name}.json"


def in_the_way(path: Path) -> UserError:
    return UserError(
        f"{path} is in the way, and neurocae did not write it. "
        "Move it, or choose another --out folder."
    )


def no_usable_scan(folder: RunFolder) -> UserError:
    return UserError(f"No scan is usable. {folder.root / layout.QC_TABLE} gives the reasons.")
