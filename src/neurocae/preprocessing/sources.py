"""Where a cohort's raw scans are: on this machine's disks, or at a revision in git and DVC."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from neurocae.cohort.columns import Kind, wanted_columns
from neurocae.cohort.importers import as_study_cohort, import_study
from neurocae.cohort.importers.tool_images import Input, input_in_mni
from neurocae.cohort.parsing.sheet import read_sheet
from neurocae.cohort.table import HEADINGS, parse_cohort, read_study_cohort
from neurocae.config import Preprocess, Settings
from neurocae.imaging.reading import scan_files
from neurocae.preprocessing.cache_filling import scan_key
from neurocae.storage.git import check_out, checkout_around, clone_address, committed_head
from neurocae.storage.origin import (
    CHECKOUT_TAG,
    COHORT_TAG,
    POINTERS_TAG,
    REPOSITORY_TAG,
    REVISION_TAG,
    check_out_pinned,
    pin_files,
)
from neurocae.support.errors import ScanRejectedError
from neurocae.support.files import read_json, write_json
from neurocae.support.hashing import file_digest, file_stamp
from neurocae.support.machine import in_threads
from neurocae.support.progress import say
lazy from neurocae.storage.versioned_data import (
    VersionedData,  # DVC is slow to import.
    matching_pointers,
)

_IMAGE_SUFFIXES = {".nii", ".gz", ".hdr", ".img", ".mgz", ".mgh"}
_DICOM_MARK = bytes(128) + b"DICM"


class LocalScans:
    """A cohort table, or a study's download. `memo` is a file that caches their hashes."""

    def __init__(self, table: Path, *, memo: Path | None = None) -> None:
        self.table = table / "cohort.csv" if (table / "cohort.csv").exists() else table
        self._memo = memo
        self._known_hashes: dict[str, str] = {}
        self._wanted: dict[str, Kind] = {}
        self._mni: Input | None = None
        self._any_diagnosis = False
        self.unused_columns: list[str] = []

    def for_settings(self, settings: Settings) -> Self:
        """Have `cohort` read the columns that the settings name: targets, covariates and so on."""
        # With a question of the user's own, a diagnosis such as FTD is no typing error.
        is_own = bool(settings.targets) or settings.tasks == ()
        wanted = wanted_columns(settings), input_in_mni(settings.preprocess), is_own
        if wanted != (self._wanted, self._mni, self._any_diagnosis):
            self._wanted, self._mni, self._any_diagnosis = wanted
            vars(self).pop("cohort", None)
        return self

    @cached_property
    def cohort(self) -> pd.DataFrame:
        """One row for each scan. It is read when first asked for."""
        if not self.table.is_dir():
            cohort, self.unused_columns = read_study_cohort(
                self.table, self._wanted, any_diagnosis=self._any_diagnosis
            )
            return cohort
        imported = import_study(self.table, mni=self._mni)
        say("\n".join(imported.summary()))
        cohort, self.unused_columns = as_study_cohort(
            imported, self._wanted, any_diagnosis=self._any_diagnosis
        )
        return cohort

    def _paths(self) -> list[Path]:
        """The scans' paths. Unlike `cohort`, they do not depend on the settings."""
        if self.table.is_dir():
            return list(map(Path, self.cohort["path"]))
        headings = {name: HEADINGS[name] for name in ("subject", "path")}
        sheet = read_sheet(self.table, headings, required=list(headings))
        return [Path(path) for path in parse_cohort(sheet)["path"] if path]

    @property
    def origin(self) -> dict[str, str]:
        """Tags by which the data can be found again."""
        table = self.table.parent.resolve() / self.table.name
        top = checkout_around(table)
        if top is None or not (pointers := matching_pointers(top, table, self.cohort["path"])):
            return {COHORT_TAG: str(table)}
        place = {REPOSITORY_TAG: clone_address(top), CHECKOUT_TAG: str(top)}
        if head := committed_head(table):
            relative = table.relative_to(top).as_posix()
            return place | {REVISION_TAG: head.commit, COHORT_TAG: relative}
        # `dvc add`, `dvc repro`, `git commit`: the commit is still to come, but not its content.
        return place | {POINTERS_TAG: pin_files(top, pointers, table), COHORT_TAG: str(table)}

    def with_keys(self, settings: Preprocess) -> pd.DataFrame:
        """The cohort with each scan's cache `key` or, where it cannot be read, its `problem`."""
        if self._memo:
            with suppress(FileNotFoundError, ValueError):
                self._known_hashes = read_json(self._memo)

        def hashes_or_problem(path: str) -> list[str] | str:
            try:
                return [self._md5(file) for file in scan_files(Path(path))]
            except ScanRejectedError as rejection:
                return str(rejection)
            except OSError as error:
                return f"The scan cannot be read: {error.strerror}."

        found = in_threads(hashes_or_problem, self.cohort["path"])
        if self._memo:
            write_json(self._memo, self._known_hashes)
        keys = [
            scan_key(hashes, orientation, settings) if isinstance(hashes, list) else ""
            for hashes, orientation in zip(found, self.cohort["orientation"], strict=True)
        ]
        problems = [problem if isinstance(problem, str) else "" for problem in found]
        return self.cohort.assign(key=keys, problem=problems)

    def fetch(self, scans: Sequence[Path]) -> None:
        """Bring these scans' files to this machine. Local ones are there already."""

    def _md5(self, file: Path) -> str:
        """MD5 is DVC's hash, so a scan has one key wherever it is."""
        stamp = file_stamp(file)
        if stamp not in self._known_hashes:
            self._known_hashes[stamp] = file_digest(file, algorithm="md5")
        return self._known_hashes[stamp]


class VersionedScans(LocalScans):
    """A checkout in which an empty file takes each scan's place until that scan is fetched."""

    def __init__(
        self, repository: str, revision: str, table: str, *, checkout: Path, cloned: bool = False
    ) -> None:
        """With `cloned`, `revision` is a commit that `check_out` has put into `checkout`."""
        self.checkout = checkout.resolve()
        self.commit = revision if cloned else check_out(repository, revision, self.checkout)
        self._origin = (repository, self.commit, table)
        self._data = VersionedData(self.checkout, cloned_from=Path(repository))
        self._data.hashes_near([self.checkout / table])
        self._data.fetch([self.checkout / table])
        super().__init__(self.checkout / table)

        self._hashes = self._data.hashes_near(self._paths())
        for file in self._hashes.keys() - {self.table}:
            file.parent.mkdir(parents=True, exist_ok=True)
            # DICOM is known by its content, and one file of it brings its neighbours along.
            file.write_bytes(b"" if file.suffix.lower() in _IMAGE_SUFFIXES else _DICOM_MARK)

    @property
    def origin(self) -> dict[str, str]:
        return dict(zip((REPOSITORY_TAG, REVISION_TAG, COHORT_TAG), self._origin, strict=True))

    def fetch(self, scans: Sequence[Path]) -> None:
        files = set()
        for scan in scans:
            with suppress(ScanRejectedError):  # Reading it will give the reason.
                files.update(scan_files(scan))
        self._data.fetch(sorted(files))

    def _md5(self, file: Path) -> str:
        return self._hashes.get(file) or super()._md5(file)


def scans_from_tags(tags: dict[str, str], *, checkout: Path) -> LocalScans:
    """The cohort that a run or a model version was made from."""
    table = Path(tags[COHORT_TAG])
    if REVISION_TAG in tags:
        return VersionedScans(_repository(tags), tags[REVISION_TAG], str(table), checkout=checkout)
    if POINTERS_TAG in tags:
        repository, relative = _repository(tags), table.relative_to(tags[CHECKOUT_TAG]).as_posix()
        if commit := check_out_pinned(repository, tags[POINTERS_TAG], checkout):
            return VersionedScans(repository, commit, relative, checkout=checkout, cloned=True)
    return LocalScans(table)


def _repository(tags: dict[str, str]) -> str:
    # The checkout that it ran in has the commit and the data even if they were never pushed.
    own, named = tags.get(CHECKOUT_TAG, ""), tags[REPOSITORY_TAG]
    if own and Path(own, ".git").exists():
        return own
    if named == own and (here := checkout_around(Path.cwd() / "params.yaml")):
        return str(here)  # It had no remote then, and has since been moved or cloned.
    return named
