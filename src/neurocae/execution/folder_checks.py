"""Checks that a run will overwrite nothing of the user's, and the lock against a second run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from neurocae.cohort.parsing.sheet import read_sheet
from neurocae.execution import layout
from neurocae.execution.run_folder import WORK, RunFolder, in_the_way
from neurocae.support.errors import UserError, some_of
from neurocae.support.files import remove_partial_files
from neurocae.support.progress import say
from neurocae.support.table_io import read_records

EXTERNAL_JOB = "outside"
"""The stored name of the job of `neurocae test`."""
_WRITTEN_LATE = {
    layout.PREDICTIONS: "evaluate",
    layout.METRICS: "evaluate",
    layout.REPORT: "report",
}


def require_no_file(folder: RunFolder) -> None:
    if folder.root.is_file():
        raise UserError(f"--out {folder.root} is a file. Give a folder.")


def require_room(folder: RunFolder) -> None:
    """Every job checks this of its own files when it ends; for these, that is after training."""
    require_no_file(folder)
    if folder.manifest(EXTERNAL_JOB):
        raise UserError(
            f"{folder.root} is the folder of a `neurocae test`, whose results this would replace. "
            "Choose another --out folder."
        )
    for name, step in _WRITTEN_LATE.items():
        if (folder.root / name).exists() and not folder.manifest(step):
            raise in_the_way(folder.root / name)


def claim_cache(folder: RunFolder) -> None:
    """Files in `cache/` are replaced without asking, so it must not be a folder of the user's."""
    cache = folder.root / "cache"
    is_used = any(cache.glob("*"))  # Asked first: another process writes its ID before the cache.
    # A folder that has lost its ID, as in a partial copy, is known by what it holds.
    memo = folder.root / layout.FILE_HASHES
    ours = folder.folder_id or folder.manifest("preprocess") or memo.exists()
    if is_used and not ours:
        raise in_the_way(cache)
    folder.ensure_id()


def require_no_lost_verdicts(cohort: pd.DataFrame, folder: RunFolder) -> None:
    """`qc.csv` is written anew by each run, so a verdict typed into it would vanish unnoticed."""
    path = folder.root / layout.QC_TABLE
    if not path.exists() or (manifest := folder.manifest("preprocess")) is None or not manifest.key:
        return
    if not folder.holds(layout.SCAN_MANIFEST, manifest.files[layout.SCAN_MANIFEST]):
        return
    if folder.holds(layout.QC_TABLE, manifest.files[layout.QC_TABLE]):
        return
    columns = ["subject", "session", "status"]
    try:
        sheet = read_sheet(path, {name: (name,) for name in columns}, required=columns)
    except UserError:  # Not a table any more, so there is no verdict to lose.
        return
    verdicts = (status.lower() for status in sheet.text("status"))
    typed = set(zip(sheet.text("subject"), sheet.text("session"), verdicts, strict=True))
    ours = read_records(folder.root / layout.SCAN_MANIFEST)[columns]
    known = pd.concat([ours, cohort.assign(status=cohort["qc"])[columns]])
    if lost := {row[0] for row in typed - set(known.itertuples(index=False, name=None))}:
        raise UserError(
            f"{path} has been edited for {some_of(lost)}, but it is only a result. To overrule a "
            "verdict, write ok or rejected in a qc column of the cohort table (`neurocae import` "
            "makes one from a download). To discard the edit, delete the file."
        )


@contextmanager
def locked(out: Path, *, beside_folds: bool = False) -> Iterator[None]:
    """Lock the run folder, and remove what a killed run left half-written.

    With `beside_folds` it waits for the lock, and lets processes of `--fold` go on training.
    """
    lock = FileLock(out / "cache" / "lock")
    busy = UserError(f"Another run is using {out}. Wait, or choose another --out.")
    claim_cache(RunFolder(out))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not beside_folds:
            raise busy from None
        say(f"Waiting for another run, which is using {out}.")
        lock.acquire()
    try:
        if not running_folds(out):
            for place in ("cache/", "cache/scans/*/", f"{WORK}/*/", "receipts/**/"):
                remove_partial_files(out, within=place)
        elif not beside_folds:
            raise busy
        yield
    finally:
        lock.release()


@contextmanager
def fold_lock(out: Path, fold: int) -> Iterator[None]:
    """Mark a fold as training. Take it while the folder is `locked`."""
    try:
        with FileLock(out / "cache" / f"fold-{fold}.lock", timeout=0):
            yield
    except Timeout:
        raise UserError(f"Another process is training fold {fold} in {out}.") from None


def running_folds(out: Path) -> bool:
    """Whether any process holds a `fold_lock`. Ask while the folder is `locked`."""
    try:
        for path in out.glob("cache/fold-*.lock"):
            with FileLock(path, timeout=0):
                pass
    except Timeout:
        return True
    return False
