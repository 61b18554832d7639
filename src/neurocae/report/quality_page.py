"""The quality control page: every scan's overlay and measures, the worst scan first."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.imaging.quality import CHECKS, UNCHECKED_MEASURES, Check, applicable_checks
from neurocae.report.pages import render

_MARGIN_TOLERANCE = 1e-4
"""Headers round, so equal voxel sizes differ in their last digits."""


def rank_scans(measures: pd.DataFrame) -> pd.DataFrame:
    """Rank scans by quality. Returns `quality, weakest, check, rank`; rank 0 is the worst.

    `quality` is the scan's smallest margin relative to the cohort's median margin: 1 is typical, 0
    is at a limit. So a weakness common to all scans, such as coarse voxels, does not hide a scan's
    own fault. `weakest` names that measure, and `check` is its check. A scan with no measures comes
    first.
    """
    margins = _margins(measures)
    typical = margins.where(margins > 0).median().clip(upper=1).fillna(1)
    relative = margins / typical
    informative = (margins.max() - margins.min() > _MARGIN_TOLERANCE) | (margins.min() < 0)
    # If no measure varies, as with a single scan, rank by the margins themselves.
    relative = relative.loc[:, informative] if informative.any() else margins

    scans = [row.dropna().sort_values(kind="stable") for _, row in relative.iterrows()]
    checks = [CHECKS[_weakest(scan)] if len(scan) else None for scan in scans]
    # Ties in the weakest measure are broken by the next weakest.
    keys = [tuple(scan.round(4)) for scan in scans]
    order = sorted(range(len(scans)), key=keys.__getitem__)
    return pd.DataFrame(
        {
            "quality": relative.min(axis="columns"),
            "weakest": [check.measure if check else "" for check in checks],
            "check": checks,
            "rank": pd.Series(range(len(order)), index=measures.index[order]),
        },
        index=measures.index,
    )


def _margins(measures: pd.DataFrame) -> pd.DataFrame:
    """Tabulate margins, with a column for each index of `CHECKS`; NaN where one does not apply."""
    scans = (row.dropna().to_dict() for _, row in measures.iterrows())
    margins = [
        {CHECKS.index(check): check.margin(scan) for check in applicable_checks(scan)}
        for scan in scans
    ]
    return pd.DataFrame(margins, index=measures.index, columns=range(len(CHECKS)), dtype=float)


def _weakest(margins: pd.Series) -> int:
    """Pick the first failed check, which the rejection reason names, or else the closest one."""
    failed = margins.index[margins < 0]
    return int(failed.min() if len(failed) else margins.idxmin())


# With all of 7,000 pictures inside it, the page would be too large for a browser.
_MAX_EMBEDDED = 1000


def quality_page(
    scans: pd.DataFrame, measures: pd.DataFrame, overlays: Sequence[Path | None], *, folder: Path
) -> str:
    """Render `qc.html`. Links to overlays are relative to `folder`, where it will be saved."""
    measures = measures.drop(columns="quality", errors="ignore")
    rows = (
        scans.join(rank_scans(measures))
        .assign(
            overlay=pd.Series(overlays, index=scans.index, dtype=object),
            measures=[row.dropna().to_dict() for _, row in measures.iterrows()],
            usable=scans["status"] == "ok",
        )
        .sort_values(["usable", "rank"])
    )
    return render(
        "quality.html",
        rows=rows.to_dict("records"),
        glossary=_glossary(measures.median().dropna().to_dict()),
        limit=_limit,
        embedded=_MAX_EMBEDDED,
        address=lambda overlay: Path(os.path.relpath(overlay, folder)).as_posix(),
        rejected=int((~rows["usable"]).sum()),
        simulated=bool(scans["simulated"].any()),
    )


def _glossary(medians: dict[str, float]) -> dict[str, dict[str, str | float]]:
    """Give the meaning, limits and median of each measure that the cohort has."""
    meanings = {check.measure: check.meaning for check in CHECKS} | UNCHECKED_MEASURES
    checks = applicable_checks(medians)
    return {
        name: {
            "meaning": meanings.get(name, ""),
            "limits": ", ".join(_limit(check) for check in checks if check.measure == name),
            "median": medians[name],
        }
        for name in meanings | medians
        if name in medians
    }


def _limit(check: Check) -> str:
    return f"{'at least' if check.ideal > check.limit else 'at most'} {check.limit:g}"
