"""The report's saliency section: each method's maps, with the checks on them."""

import base64
import io
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from PIL import Image

from neurocae.cohort.tasks import Task
from neurocae.explain.check_verdicts import MAX_RANDOM_CORRELATION
from neurocae.report.pages import render
from neurocae.support.table_io import nan_to_none, read_csv, unquote_formula

_REGIONS_SHOWN = 5


def saliency_section(
    folder: Path,
    task: Task,
    *,
    simulated: bool,
    sides: bool = True,
    tissues: bool = False,
    learnt: bool = True,
) -> Markup:
    """Render a task's section from its `folder` under `saliency/`.

    `sides`: the network distinguishes left from right. `tissues`: it reads tissue maps. `learnt`:
    it is shown to beat chance.
    """
    checks = _read_checks(folder)
    drawn = checks[checks["left_out"].isna()]
    methods = [
        {
            "name": name,
            "picture": _embedded(folder / name / "overlay.png"),
            "regions": read_csv(folder / name / "regions.csv").head(_REGIONS_SHOWN),
            "maps": nan_to_none(rows).to_dict("records"),
        }
        for name, rows in drawn.groupby("method", sort=False)
    ]
    page = render(
        "saliency.html",
        methods=methods,
        left_out=checks["left_out"].dropna().tolist(),
        task=task,
        simulated=simulated,
        sides=sides,
        tissues=tissues,
        learnt=learnt,
        max_random_r=MAX_RANDOM_CORRELATION,
    )
    return Markup(page)


def drawn_methods(folder: Path) -> list[str]:
    """List the methods that gave maps. Grad-CAM is skipped for a network without 3D maps."""
    checks = _read_checks(folder)
    return checks.loc[checks["left_out"].isna(), "method"].tolist()


def _read_checks(folder: Path) -> pd.DataFrame:
    """Read `checks.csv`, in which a class such as `01` or `NA` stays text."""
    return pd.read_csv(folder / "checks.csv", converters={"class": unquote_formula})


def _embedded(picture: Path) -> str:
    """Encode a picture as a JPEG data URI, a fifth of the size of the PNG."""
    content = io.BytesIO()
    with Image.open(picture) as image:
        image.convert("RGB").save(content, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
