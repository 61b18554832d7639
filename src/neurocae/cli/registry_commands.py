"""The commands on registered models: `promote`, `rollback`, `models`, `reproduce` and `ui`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from neurocae.cli.options import Host, Overrides, Params, Port, Preset, read_settings
from neurocae.support.errors import UserError
from neurocae.support.progress import console, say
lazy from neurocae.drivers.local import run_steps
lazy from neurocae.lifecycle.gate import promote as gate
lazy from neurocae.lifecycle.reproduce import reproduce_version
lazy from neurocae.lifecycle.rollback import rollback as restore
lazy from neurocae.preprocessing.sources import LocalScans
lazy from neurocae.support.table_io import to_csv
lazy from neurocae.tracking import decisions
lazy from neurocae.tracking.connection import run_ui, runs_page, tracking_uri
lazy from neurocae.training.device import use_whole_machine

TaskName = Annotated[
    str, typer.Argument(metavar="TASK", help="A task, such as ad_vs_nc; or encoder.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why; kept on the version.")]


def promote(
    task: TaskName,
    version: Annotated[
        int | None, typer.Option(min=1, help="The version to judge. Default: the challenger.")
    ] = None,
    cohort: Annotated[
        Path | None, typer.Option(help="The version's cohort, if it has moved since training.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Promote whatever the scores; needs --reason.")
    ] = False,
    reason: Reason = None,
    preset: Preset = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Make the challenger champion, if it is good and no worse than the champion."""
    if force != (reason is not None):
        raise UserError("--force and --reason go together: an override is recorded with its cause.")
    settings = read_settings(preset, params, overrides)
    use_whole_machine()
    gate(
        settings.name,
        task,
        settings.promotion,
        source=LocalScans(cohort) if cohort else None,
        version=str(version) if version else None,
        force_reason=reason,
    )


def rollback(
    task: TaskName,
    reason: Reason = None,
    preset: Preset = None,
    params: Params = None,
    overrides: Overrides = None,
) -> None:
    """Restore the previous champion."""
    settings = read_settings(preset, params, overrides)
    restore(settings.name, task, reason=reason)


def models() -> None:
    """List the registered versions, with their metrics, data and decisions."""
    out = Console(markup=False, highlight=False, emoji=False)
    if not out.is_terminal:
        out.width = 200  # A pipe gets each row on one line.
    found = list(decisions.histories())
    if not found:
        say("No model is registered. Use the folder with mlflow.db, or set MLFLOW_TRACKING_URI.")
    for name, history in found:
        table = Table(*decisions.version_columns(history), box=None, pad_edge=False)
        for version in history.versions.values():
            table.add_row(*decisions.version_row(history, version))
        out.print(name, style="bold")
        out.print(table)
        out.print("\n".join([*decisions.decision_lines(history), ""]), soft_wrap=True)


def ui(host: Host = "127.0.0.1", port: Port = 5000) -> None:
    """Open MLflow's pages on the runs and the registered models."""
    if tracking_uri().startswith(("http://", "https://")):
        say(f"The runs are on a server. Open {tracking_uri()}")
        return
    # `say` would take the link's query for a secret.
    console.print(f"Starting MLflow. Ctrl-C stops it. Open http://{host}:{port}/{runs_page()}")
    run_ui(host=host, port=port)


def reproduce(
    model: Annotated[str, typer.Argument(help="models:/NAME/VERSION or models:/NAME@ALIAS.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the new run.")],
    tolerance: Annotated[
        float, typer.Option(min=0, help="The largest difference in a metric that counts as none.")
    ] = 1e-6,
) -> None:
    """Fetch a registered version's data and settings, train again, and compare the metrics."""
    result = reproduce_version(model, out, run_steps)
    sys.stdout.write(to_csv(result.table))
    if result.largest_difference <= tolerance:
        say(f"The {result.compared} of {model} are reproduced.")
        return
    say(
        f"The {result.compared} differ by up to {result.largest_difference:.3g}. Runs repeat "
        "exactly with the same code, CPU model and number of threads (OMP_NUM_THREADS)."
    )
    raise typer.Exit(1)
