"""The printable page for one scan: its overlay, prediction, volumes and saliency map."""

import math
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from neurocae.imaging.normalise import Normalised
from neurocae.imaging.overlay import overlay_jpeg
from neurocae.inference.model import Model, ScoredScan
from neurocae.inference.model_files import Description
from neurocae.inference.scan_maps import PERSONAL
from neurocae.report.brain_figures import DPI, saliency_figure
from neurocae.report.pages import render
from neurocae.support.files import write_text

_REGIONS_NAMED = 3


def write_scan_page(model: Model, out: Path, scored: ScoredScan) -> Path:
    """Write a scan's page into `out`. A rejected scan's has the reason, and any overlay."""
    scan, description = scored.scan, model.description
    task = description.target
    with tempfile.TemporaryDirectory() as folder:
        overlay, picture = Path(folder, "overlay.jpg"), Path(folder, "map.png")
        if scan:
            overlay.write_bytes(overlay_jpeg(scan))
        page = render(
            "scan.html",
            row=scored.row,
            age=scored.listed.age,
            description=description,
            task=task,
            decimals=task.is_regression and _decimals(description),
            inputs={model.inputs.names[key]: value for key, value in scored.values.items()},
            simulated=description.simulated,
            overlay=overlay if scan else None,
            masked=scan and scan.masked,
            registered=scan and scan.transform,
            found=scan and scored.saliency and _findings(model, scored, scan, picture),
        )
    path = out / f"{model.maps.file_stem(scored.listed.path, scan)}.html"
    write_text(path, page)
    return path


def _decimals(description: Description) -> int:
    """Choose the decimals that give a regression's error two digits, whatever its unit."""
    error = description.metrics[description.architecture]["cv"]["mae"]["value"]
    return max(0, 1 - math.floor(math.log10(error or 1)))


def _findings(model: Model, scored: ScoredScan, scan: Normalised, picture: Path) -> dict[str, Any]:
    assert scored.saliency
    task, values = model.description.target, scored.saliency(PERSONAL)
    classes = task.map_classes
    disease = task.name
    if not task.is_regression:
        disease = classes[model.maps.disease(classes.index(scored.row["prediction"]))]
    figure = saliency_figure({disease: values}, scan.preview, scan.affine, simulated=False)
    figure.savefig(picture, dpi=DPI)
    regions = model.maps.regions(values, scan)
    controls, volumes = model.controls.near(scored.listed.age), scan.volumes()
    return {
        "picture": picture,
        "disease": disease,
        "control": classes[model.maps.controls],
        "raising": _strongest(regions, sign=1),
        "lowering": _strongest(regions, sign=-1),
        "controls": controls,
        "volumes": controls.compare(volumes).to_dict("index") if volumes else {},
    }


def _strongest(regions: pd.DataFrame | None, *, sign: int) -> list[str]:
    """Name the regions with the largest scores of one sign, unless the other sign dominates."""
    if regions is None:
        return []
    scores = sign * regions.set_index("region")["score"]
    if scores.max() < scores.abs().max() / 2:
        return []
    return scores[scores > 0].nlargest(_REGIONS_NAMED).index.tolist()
