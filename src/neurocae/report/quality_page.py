"""Every scan's overlay on one page, the worst first."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.imaging.quality import CHECKS, UNCHECKED_MEASURES, Check, applicable_checks
from neurocae.report.pages import render
from neurocae.report.quality_ranking import rank_scans

# With all of 7,000 pictures inside it, the page would be too large for a browser.
_MOST_EMBEDDED = 1000


def quality_page(
    scans: pd.DataFrame, measures: pd.DataFrame, overlays: Sequence[Path | None], *, folder: Path
) -> str:
    """`folder` is where the page will lie."""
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
        embedded=_MOST_EMBEDDED,
        address=lambda overlay: Path(os.path.relpath(overlay, folder)).as_posix(),
        rejected=int((~rows["usable"]).sum()),
        simulated=bool(scans["simulated"].any()),
    )


def _glossary(medians: dict[str, float]) -> dict[str, dict[str, str | float]]:
    """The meaning, limits and median of each measure that the cohort has."""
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
