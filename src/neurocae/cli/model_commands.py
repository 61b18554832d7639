"""The commands that score scans: `predict`, `embed`, `volumes`, `test` and `serve`."""

import math
import socket
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd
lazy import uvicorn

from neurocae.cli.options import Host, ModelSource, Orientation, Port, Scans
from neurocae.support.errors import UserError
from neurocae.support.progress import say
lazy from neurocae.cohort.columns import column_key
lazy from neurocae.cohort.importers.tool_images import input_in_mni
lazy from neurocae.execution import layout
lazy from neurocae.inference.listed_scan import ListedScan, with_progress
lazy from neurocae.inference.model import Model
lazy from neurocae.inference.model_files import Description
lazy from neurocae.inference.scan_listing import Wanted, list_scans
lazy from neurocae.inference.scan_volumes import volume_table
lazy from neurocae.inference.server import Service
lazy from neurocae.lifecycle.external_validation import validate_externally
lazy from neurocae.report.scan_page import write_scan_page
lazy from neurocae.report.verdict import verdict
lazy from neurocae.support.table_io import to_csv
lazy from neurocae.tracking.model_loading import ModelPoller, load_model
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
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="A covariate or confound of the model, for the scans whose table lacks it: "
            "MMSE=24. Repeatable.",
        ),
    ] = None,
    age: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=120,
            help="One scan's age in years, for --report or a model that needs it. A table has its "
            "column.",
        ),
    ] = None,
    orientation: Orientation = None,
) -> None:
    """Print each scan's prediction as CSV: its class and probabilities, or a number."""
    for option, folder in (("--saliency", saliency), ("--report", report)):
        if folder and folder.is_file():
            raise UserError(f"{option} {folder} is a file. Give a folder.")
    given = _named_values(column or [])
    use_whole_machine()
    loaded = load_model(model)
    loaded.description.require_target()
    listed = _scans_to_score(
        loaded, scans, given, age=age, orientation=orientation, pages=bool(report)
    )
    say(_meaning(loaded.description))
    _warn_if_simulated(loaded.description)
    table = loaded.predict_listed(
        with_progress(listed),
        saliency=saliency,
        methods=method or (),
        write_page=partial(write_scan_page, loaded, report) if report else None,
    )
    _print_results(table)


def _named_values(options: list[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not equals or not name.strip() or name in given:
            raise UserError(f"--column {option}: write NAME=VALUE, once for each name.")
        given[name] = value
    return given


def _scans_to_score(
    model: Model,
    sources: list[Path],
    given: dict[str, str],
    *,
    age: float | None,
    orientation: str | None,
    pages: bool,
) -> list[ListedScan]:
    """List the scans with the values that the model needs, and say how the options were taken."""
    inputs = model.inputs
    supplied = inputs.select(given if age is None else given | {"age": age})
    mni = input_in_mni(model.description.settings.preprocess)
    wanted = Wanted(ages=pages, inputs=inputs.names, given=supplied, mni=mni)
    listed = list_scans(sources, orientation=orientation, wanted=wanted)
    if age is not None:
        if not (pages or "age" in inputs.names) or len(listed) > 1 or math.isnan(age):
            raise UserError(
                "--age is a number for one scan, with --report or a model that needs it. For "
                "several, give a table with the columns subject, path and age."
            )
        listed = [replace(it, age=age, cells={**it.cells, "age": str(age)}) for it in listed]
    for name, value in given.items():
        if not (used := inputs.select({name: value})):
            say(f"--column {name} is not used: the model has no such covariate or confound.")
        elif not (count := sum(column_key(*used) not in scan.cells for scan in listed)):
            say(f"--column {name} is not used: every scan has its own.")
        elif count > 1:
            say(f"{count} scans are all scored with {name}={value}.")
    advice = "Give a cohort table with such columns, or --column NAME=VALUE for each."
    return inputs.read(listed, given, advice=advice)


def _meaning(description: Description) -> str:
    if description.calibration is None:
        heading = description.settings.targets[description.task].column
        error = description.metrics[description.architecture]["cv"]["mae"]["value"]
        return f"The prediction is the {heading}. In cross-validation its MAE was {error:.3g}."
    pairs = zip(description.classes, description.calibration.thresholds, strict=True)
    limits = ", ".join(f"{name} {limit:.2f}" for name, limit in pairs)
    return f"The prediction is the class that is furthest above its threshold: {limits}."


def _warn_if_simulated(description: Description) -> None:
    if description.simulated:
        say("This model was trained on simulated data. It says nothing about real patients.")


def _print_results(table: pd.DataFrame) -> None:
    sys.stdout.write(to_csv(table))
    usable = table[table["status"] == "ok"]
    for row in usable.loc[usable["reason"] != "", ["path", "reason"]].itertuples():
        say(f"{row.path}: {row.reason}")
    if usable.empty:
        raise UserError("No scan is usable. The reason column says why.")


def embed(model: ModelSource, scans: Scans, orientation: Orientation = None) -> None:
    """Print each scan's features as CSV, from a pretrained encoder or any trained model."""
    use_whole_machine()
    loaded = load_model(model)
    wanted = Wanted(mni=input_in_mni(loaded.description.settings.preprocess))
    listed = list_scans(scans, orientation=orientation, wanted=wanted)
    _warn_if_simulated(loaded.description)
    _print_results(loaded.embed_listed(with_progress(listed, "embed")))


def volumes(scans: Scans, orientation: Orientation = None) -> None:
    """Print each scan's brain and regional volumes, in millilitres, as CSV."""
    table = volume_table(list_scans(scans, orientation=orientation))
    sys.stdout.write(to_csv(table))
    if (table["status"] != "ok").all():
        raise UserError("No scan is usable. The reason column says why.")


def test(
    model: ModelSource,
    cohort: Annotated[
        Path, typer.Argument(help="Another study's table, or its ADNI, OASIS or BIDS folder.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder of its own for the results.")],
) -> None:
    """External validation: score a model on another study's cohort, and write a report."""
    use_whole_machine()
    for finding in verdict(validate_externally(model, cohort, out)):
        say(str(finding))
    say(f"The report is {out / layout.REPORT}.")


_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(
    model: ModelSource,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    poll: Annotated[
        float, typer.Option(min=0.1, metavar="SECONDS", help="How often to look up the alias.")
    ] = 30,
    max_upload: Annotated[
        int, typer.Option(min=1, metavar="MIB", help="The largest request.")
    ] = 128,
    wait: Annotated[
        bool | None,
        typer.Option(help="Start even if the alias has no model yet. Default: unless on loopback."),
    ] = None,
) -> None:
    """Score scans over HTTP. An alias is followed through promotions and rollbacks."""
    follower = ModelPoller(model)
    # Someone at a terminal wants to hear of a wrong name; a Deployment outlives an empty registry.
    if not (follower.can_change and (host not in _LOOPBACK if wait is None else wait)):
        follower.refresh()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None

    stop = threading.Event()
    threading.Thread(target=follower.follow, args=(stop, poll), daemon=True).start()
    service = Service(lambda: follower.current, max_megabytes=max_upload)
    say(f"POST scans to http://{host}:{port}/invocations. Ctrl-C stops the server.")
    try:
        uvicorn.Server(uvicorn.Config(service.app, log_level="warning")).run([listener])
    except KeyboardInterrupt:  # The normal way to end, with the open requests answered.
        say("Stopped.")
    finally:
        stop.set()
