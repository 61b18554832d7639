"""The `neurocae` command."""

import typer

from neurocae.cli import (
    importing,
    outside,
    predicting,
    promoting,
    running,
    serving,
    study,
    ui,
    volumes,
)
from neurocae.support.endings import clean_ending

app = typer.Typer(
    help="From T1 MRI scans and a diagnosis table to a registered, explained classifier.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(running.demo)
app.command()(study.init)
app.command()(running.simulate)
app.command("import")(importing.import_)
app.command("run", help="Every step; the same command resumes.")(running.command_until("register"))
app.command()(promoting.promote)
app.command()(promoting.rollback)
app.command()(promoting.models)
app.command()(predicting.predict)
app.command()(volumes.volumes)
app.command()(outside.test)
app.command()(serving.serve)
app.command()(study.reproduce)
app.command()(ui.ui)
for step, text in running.STEP_HELP.items():
    panel = "Single steps, each with whatever is unfinished before it"
    app.command(step, help=text, rich_help_panel=panel)(running.command_until(step))


def run_app(application: typer.Typer) -> None:
    with clean_ending():
        application()


def main() -> None:
    run_app(app)
