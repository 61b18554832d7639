"""The report's saliency section: each method's maps, with the checks on them."""

import base64
import io
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from PIL import Image

from neurocae.cohort.tasks import Task
from neurocae.explain.verdicts import TOO_ALIKE
from neurocae.report.pages import render
from neurocae.support.records import with_none
from neurocae.support.spreadsheets import read_csv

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
    """`folder` is the task's, under `saliency/`.

    `sides`: the network tells left from right. `tissues`: it reads tissue maps. `learnt`: it is
    shown to beat chance.
    """
    checks = pd.read_csv(folder / "checks.csv")
    drawn = checks[checks["left_out"].isna()]
    methods = [
        {
            "name": name,
            "picture": _embedded(folder / name / "overlay.png"),
            "regions": read_csv(folder / name / "regions.csv").head(_REGIONS_SHOWN),
            "maps": with_none(rows).to_dict("records"),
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
        too_alike=TOO_ALIKE,
    )
    return Markup(page)


def drawn_methods(folder: Path) -> list[str]:
    """They may not be the chosen ones: Grad-CAM is left out of a network without 3D maps."""
    checks = pd.read_csv(folder / "checks.csv")
    return checks.loc[checks["left_out"].isna(), "method"].tolist()


def _embedded(picture: Path) -> str:
    """As JPEG, which takes a fifth of the room."""
    content = io.BytesIO()
    with Image.open(picture) as image:
        image.convert("RGB").save(content, "JPEG", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}"
