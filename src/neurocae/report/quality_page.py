"""Every scan's overlay on one page, the worst first."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.report.pages import render

# With all of 7,000 pictures inside it, the page would be too large for a browser.
_MOST_EMBEDDED = 1000


def quality_page(
    scans: pd.DataFrame, measures: pd.DataFrame, overlays: Sequence[Path | None], *, folder: Path
) -> str:
    """`folder` is where the page will lie."""
    rows = scans.assign(
        overlay=pd.Series(overlays, index=scans.index, dtype=object),
        quality=measures.get("quality", 0.0),
        measures=[row.dropna().to_dict() for _, row in measures.iterrows()],
        usable=scans["status"] == "ok",
    ).sort_values(["usable", "quality"], na_position="first", kind="stable")
    return render(
        "quality.html",
        rows=rows.to_dict("records"),
        embedded=_MOST_EMBEDDED,
        address=lambda overlay: Path(os.path.relpath(overlay, folder)).as_posix(),
        rejected=int((~rows["usable"]).sum()),
        simulated=bool(scans["simulated"].any()),
    )
