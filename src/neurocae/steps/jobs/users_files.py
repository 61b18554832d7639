"""Checks, before any work, that a run would not trample on something of the user's."""

import pandas as pd

from neurocae.cohort.tables.sheet import read_sheet
from neurocae.steps.jobs import layout
from neurocae.steps.jobs.run_folder import RunFolder, in_the_way
from neurocae.support.errors import UserError, some_of
from neurocae.support.records import read_records

OUTSIDE_JOB = "outside"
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
    if folder.receipt(OUTSIDE_JOB):
        raise UserError(
            f"{folder.root} is the folder of a `neurocae test`, whose results this would replace. "
            "Choose another --out folder."
        )
    for name, step in _WRITTEN_LATE.items():
        if (folder.root / name).exists() and not folder.receipt(step):
            raise in_the_way(folder.root / name)


def claim_cache(folder: RunFolder) -> None:
    """Files in `cache/` are replaced without asking, so it must not be a folder of the user's."""
    cache = folder.root / "cache"
    # A folder that has lost its mark, as in a partial copy, is known by what it holds.
    memo = folder.root / layout.FILE_HASHES
    ours = folder.mark or folder.receipt("preprocess") or memo.exists()
    if not ours and any(cache.glob("*")):
        raise in_the_way(cache)
    folder.ensure_mark()


def require_no_lost_verdicts(cohort: pd.DataFrame, folder: RunFolder) -> None:
    """`qc.csv` is written anew by each run, so a verdict typed into it would vanish unnoticed."""
    path = folder.root / layout.QC_TABLE
    if not path.exists() or (receipt := folder.receipt("preprocess")) is None or not receipt.key:
        return
    if not folder.holds(layout.MANIFEST, receipt.files[layout.MANIFEST]):
        return
    if folder.holds(layout.QC_TABLE, receipt.files[layout.QC_TABLE]):
        return
    columns = ["subject", "session", "status"]
    try:
        sheet = read_sheet(path, {name: (name,) for name in columns}, required=columns)
    except UserError:  # Not a table any more, so there is no verdict to lose.
        return
    verdicts = (status.lower() for status in sheet.text("status"))
    typed = set(zip(sheet.text("subject"), sheet.text("session"), verdicts, strict=True))
    ours = read_records(folder.root / layout.MANIFEST)[columns]
    known = pd.concat([ours, cohort.assign(status=cohort["qc"])[columns]])
    if lost := {row[0] for row in typed - set(known.itertuples(index=False, name=None))}:
        raise UserError(
            f"{path} has been edited for {some_of(lost)}, but it is only a result. To overrule a "
            "verdict, write ok or rejected in a qc column of the cohort table (`neurocae import` "
            "makes one from a download). To discard the edit, delete the file."
        )
