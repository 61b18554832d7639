"""`promote`, `rollback` and `models`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from neurocae.cli.options import Overrides, Params, Preset, read_settings
from neurocae.support.errors import UserError
from neurocae.support.progress import say
lazy from neurocae.steps.promote import promote as gate
lazy from neurocae.steps.registry.rollback import rollback as restore
lazy from neurocae.steps.scans.sources import LocalScans
lazy from neurocae.tracking import overview
lazy from neurocae.training.device import use_whole_machine

TaskName = Annotated[str, typer.Argument(metavar="TASK", help="A task, such as ad_vs_nc.")]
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
    found = list(overview.histories())
    if not found:
        say("No model is registered. Use the folder with mlflow.db, or set MLFLOW_TRACKING_URI.")
    for name, history in found:
        table = Table(*overview.COLUMNS, box=None, pad_edge=False)
        for version in history.versions.values():
            table.add_row(*overview.row(history, version))
        out.print(name, style="bold")
        out.print(table)
        out.print("\n".join([*overview.decision_lines(history), ""]), soft_wrap=True)
