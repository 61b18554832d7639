"""`predict`."""

import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from neurocae.cli.options import ModelSource, Orientation, Scans
from neurocae.support.errors import UserError
from neurocae.support.progress import say
lazy from neurocae.inference.listed_scan import with_progress
lazy from neurocae.inference.listing import list_scans
lazy from neurocae.report.scan_page import write_scan_page
lazy from neurocae.support.spreadsheets import to_csv
lazy from neurocae.tracking.loading import load_model
lazy from neurocae.training.device import use_whole_machine


def predict(
    model: ModelSource,
    scans: Scans,
    saliency: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each scan's saliency map here.")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="With --saliency: personal (the default), gradient, integrated_gradients, "
            "grad_cam or occlusion. Repeatable.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write a printable page for each scan.")
    ] = None,
    age: Annotated[
        float | None,
        typer.Option(
            min=0, max=120, help="With --report: one scan's age in years. A table has its column."
        ),
    ] = None,
    orientation: Orientation = None,
) -> None:
    """Print each scan's class probabilities as CSV."""
    for option, folder in (("--saliency", saliency), ("--report", report)):
        if folder and folder.is_file():
            raise UserError(f"{option} {folder} is a file. Give a folder.")
    listed = list_scans(scans, orientation=orientation, ages=bool(report))
    if age is not None:
        if not report or len(listed) > 1 or math.isnan(age):
            raise UserError(
                "--age is a number for the --report of one scan. For several, give a table with "
                "the columns subject, path and age."
            )
        listed = [replace(scan, age=age) for scan in listed]
    use_whole_machine()
    loaded = load_model(model)
    classes, thresholds = loaded.description.classes, loaded.description.calibration.thresholds
    shares = ", ".join(
        f"{name} {share:.2f}" for name, share in zip(classes, thresholds, strict=True)
    )
    say(f"The prediction is the class that is furthest above its threshold: {shares}.")
    if loaded.description.simulated:
        say("This model was trained on simulated data. It says nothing about real patients.")

    table = loaded.predict_listed(
        with_progress(listed),
        saliency=saliency,
        methods=method or (),
        write_page=partial(write_scan_page, loaded, report) if report else None,
    )
    sys.stdout.write(to_csv(table))
    usable = table[table["status"] == "ok"]
    for row in usable[usable["reason"] != ""].itertuples():
        say(f"{row.path}: {row.reason}")
    if usable.empty:
        raise UserError("No scan is usable. The reason column says why.")
