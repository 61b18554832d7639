"""The printable page for one scan: its overlay, probability, volumes and saliency map."""

import tempfile
from pathlib import Path
from typing import Any

from neurocae.imaging.normalise import Normalised
from neurocae.imaging.overlay import overlay_jpeg
from neurocae.inference.model import Model, ScoredScan
from neurocae.inference.scan_maps import PERSONAL
from neurocae.report.brain_figures import DPI, saliency_figure
from neurocae.report.pages import render
from neurocae.support.files import write_text

_REGIONS_NAMED = 3


def write_scan_page(model: Model, out: Path, scored: ScoredScan) -> Path:
    """Write a scan's page into `out`. A rejected scan's has the reason, and any overlay."""
    scan, description = scored.scan, model.description
    with tempfile.TemporaryDirectory() as folder:
        overlay, picture = Path(folder, "overlay.jpg"), Path(folder, "map.png")
        if scan:
            overlay.write_bytes(overlay_jpeg(scan))
        page = render(
            "scan.html",
            row=scored.row,
            age=scored.listed.age,
            description=description,
            task=description.target,
            simulated=description.simulated,
            overlay=overlay if scan else None,
            masked=scan and scan.masked,
            registered=scan and scan.transform,
            found=scan and scored.saliency and _findings(model, scored, scan, picture),
        )
    path = out / f"{model.maps.file_stem(scored.listed.path, scan)}.html"
    write_text(path, page)
    return path


def _findings(model: Model, scored: ScoredScan, scan: Normalised, picture: Path) -> dict[str, Any]:
    assert scored.saliency
    classes, values = model.description.classes, scored.saliency(PERSONAL)
    disease = classes[model.maps.disease(classes.index(scored.row["prediction"]))]
    figure = saliency_figure({disease: values}, scan.preview, scan.affine, simulated=False)
    figure.savefig(picture, dpi=DPI)
    regions = model.maps.regions(values, scan) if values.any() else None
    controls, volumes = model.controls.near(scored.listed.age), scan.volumes()
    return {
        "picture": picture,
        "disease": disease,
        "control": classes[model.maps.controls],
        "regions": [] if regions is None else regions["region"].head(_REGIONS_NAMED).tolist(),
        "controls": controls,
        "volumes": controls.compare(volumes).to_dict("index") if volumes else {},
    }
