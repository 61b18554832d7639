"""Every scan's overlay on one page, the worst first."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from neurocae.report.pages import render


def quality_page(
    scans: pd.DataFrame, measures: pd.DataFrame, overlays: Sequence[Path | None]
) -> str:
    rows = scans.assign(
        overlay=pd.Series(overlays, index=scans.index, dtype=object),
        quality=measures.get("quality", 0.0),
        measures=[row.dropna().to_dict() for _, row in measures.iterrows()],
        usable=scans["status"] == "ok",
    ).sort_values(["usable", "quality"], na_position="first", kind="stable")
    return render(
        "quality.html",
        rows=rows.to_dict("records"),
        rejected=int((~rows["usable"]).sum()),
        simulated=bool(scans["simulated"].any()),
    )
