"""Which scans are used: by quality control, the table's qc column, and the rest of the cohort."""

import math
from collections import Counter
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from neurocae.cohort.duplicates import Rescan, find_rescans
from neurocae.imaging.scan_comparison import MeanScan, sketch_block
from neurocae.preprocessing.scan_cache import VOLUME, cached, sketches_of
from neurocae.storage.synced_folder import SyncedFolder


def judge(
    cohort: pd.DataFrame, records: dict[str, dict[str, Any]], *, mixed: bool = False
) -> pd.DataFrame:
    """Add `status`, `reason` and what later steps need of each scan's record.

    Training needs scans of one kind. A finished model knows its own, so it takes a `mixed` cohort.
    """
    found = [records.get(key, {}) for key in cohort["key"]]
    scans = cohort.drop(columns="problem").assign(
        reason=[_reason(*row) for row in zip(cohort["qc"], cohort["problem"], found, strict=True)],
        content_hash=[record.get("content_hash", "") for record in found],
        skull_stripped=[record.get("skull_stripped", False) for record in found],
    )
    if not mixed:
        grids = ["on a grid of " + "×".join(map(str, record.get("grid", ()))) for record in found]
        _reject_minority(scans, pd.Series(grids, index=scans.index))
        made = [record.get("ready_made", False) for record in found]
        origins = pd.Series(made, scans.index).map({True: "a grey-matter map", False: "a T1 image"})
        _reject_minority(scans, origins)
        # Or a network would learn who has a skull, not who has the disease.
        skulls = scans["skull_stripped"].map({True: "skull-stripped", False: "a whole head"})
        _reject_minority(scans, skulls, exempt=scans["qc"] == "ok")
    return scans.assign(status=["rejected" if reason else "ok" for reason in scans["reason"]])


def _reason(qc_column: str, problem: str, record: dict[str, Any]) -> str:
    if qc_column == "rejected":
        return "Rejected in the cohort table's qc column."
    if qc_column == "ok" and record.get("sizes"):
        return ""
    return problem or record["reason"]


def _reject_minority(
    scans: pd.DataFrame, kinds: pd.Series, exempt: pd.Series | None = None
) -> None:
    usable = scans["reason"] == ""
    counts = Counter(kinds[usable])
    usual = max(sorted(counts), key=counts.__getitem__, default="")
    odd = usable & (kinds != usual) & (True if exempt is None else ~exempt)
    scans.loc[odd, "reason"] = (
        "This scan is " + kinds[odd] + f", but the usual scan here is {usual}."
    )


def reject_misaligned(manifest: pd.DataFrame, folder: SyncedFolder) -> list[str]:
    """Reject unregistered scans that lie elsewhere on the grid than the rest. Gives a note on each.

    A scan whose qc column says ok is kept.
    """
    usable = manifest[manifest["status"] == "ok"]
    if usable.empty:
        return []
    folder.download([first := cached(usable["key"].iloc[0], VOLUME)])
    image = nib.Nifti1Image.from_filename(folder.root / first)
    block = sketch_block(image.shape)
    # The sketches' last blocks are partly padding.
    whole = tuple(slice(max(1, side // block)) for side in image.shape)
    grid = [math.ceil(side / block) for side in image.shape]
    sketches = [sketch.reshape(grid)[whole] for sketch in sketches_of(folder, usable)]
    mean = MeanScan(np.mean(sketches, 0, np.float32), block * nib.affines.voxel_sizes(image.affine))
    notes = []
    for scan, sketch in zip(usable.itertuples(), sketches, strict=True):
        if scan.qc != "ok" and (reason := mean.rejection_reason(sketch)):
            manifest.loc[scan.Index, ["status", "reason"]] = "rejected", reason
            notes.append(f"a scan of {scan.subject}. {reason}")
    return notes


def usable_scans(
    listed: pd.DataFrame, folder: SyncedFolder
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Split the manifest into scans to use and to exclude, with notes on suspected rescans."""
    usable = listed[listed["status"] == "ok"]
    sketches = np.array(list(sketches_of(folder, usable)))
    rescans = find_rescans(usable, sketches)
    suspects = {rescan.newer: rescan.reason for rescan in rescans}
    listed.loc[usable.index, "reason"] = [
        suspects.get(subject, "") for subject in usable["subject"]
    ]
    scans = listed[listed["reason"] == ""].drop(columns=["status", "reason", "row"])
    # An earlier model may have been trained on the ID that is now left out; the gate has to know.
    scans["other_ids"] = [[r.newer for r in rescans if r.older == s] for s in scans["subject"]]
    excluded = listed.loc[listed["reason"] != "", ["subject", "session", "diagnosis", "reason"]]
    rescanned = usable.index[usable["subject"].isin(suspects)]
    # Reports count exclusions by `cause`, so it leaves out the details and names no subject.
    excluded["cause"] = excluded["reason"].map(_first_sentence).astype(str)
    excluded.loc[rescanned, "cause"] = Rescan.cause
    return scans, excluded, list(suspects.values())


def _first_sentence(text: str) -> str:
    return text.split(". ")[0].rstrip(".") + "."
