"""Whether each row of the cohort is used: by quality control, the user's word and the cohort."""

from collections import Counter
from typing import Any

import pandas as pd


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
        _reject_minority(scans, skulls, spare=scans["qc"] == "ok")
    return scans.assign(status=["rejected" if reason else "ok" for reason in scans["reason"]])


def _reason(users_verdict: str, problem: str, record: dict[str, Any]) -> str:
    if users_verdict == "rejected":
        return "Rejected in the cohort table's qc column."
    if users_verdict == "ok" and record.get("sizes"):
        return ""
    return problem or record["reason"]


def _reject_minority(scans: pd.DataFrame, kinds: pd.Series, spare: pd.Series | None = None) -> None:
    usable = scans["reason"] == ""
    counts = Counter(kinds[usable])
    usual = max(sorted(counts), key=counts.__getitem__, default="")
    odd = usable & (kinds != usual) & (True if spare is None else ~spare)
    scans.loc[odd, "reason"] = (
        "This scan is " + kinds[odd] + f", but the usual scan here is {usual}."
    )
